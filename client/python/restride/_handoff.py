"""A session on the daemon's hand-off socket, and the memory that it lends."""

import contextlib
import ctypes
import functools
import mmap
import os
import select
import socket
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _cuda, _forking
from ._errors import Error, os_errors
from ._wire import Message

_PATIENCE_SECONDS = 10


@functools.cache
def _libc() -> Any:
    """Python's own mmap keeps a descriptor for each mapping, which would soon run out."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    libc.mmap.restype = ctypes.c_ssize_t
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


def _map(descriptor: int, size: int) -> int:
    access = mmap.PROT_READ | mmap.PROT_WRITE
    address: int = _libc().mmap(None, size, access, mmap.MAP_SHARED, descriptor, 0)
    if address == -1:
        reason = os.strerror(ctypes.get_errno())
        raise Error(f"cannot map the daemon's shared memory: {reason}", "io")
    return address


class LentMemory:
    """A range of addresses that goes back to the daemon with the last array made from it."""

    def __init__(self, address: int, size: int, give_back: Callable[[], None]) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
        }
        # At exit, arrays may still be in use, and the closing socket ends every lease.
        weakref.finalize(self, give_back).atexit = False

    def from_offset(self, offset: int) -> memoryview:
        """Unlike an array, a memoryview does not print its contents, which may be on a GPU."""
        return np.asarray(self)[offset:].data


class Session:
    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._lock = threading.Lock()
        weakref.finalize(self, connected.close).atexit = False
        _forking.disown_in_children(self)
        self.token = ""

    @classmethod
    def connect(cls, socket_path: str) -> "Session | None":
        with contextlib.suppress(OSError):
            session = cls(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            session._socket.settimeout(_PATIENCE_SECONDS)
            session._socket.connect(socket_path + ".handoff")
            session.token = session._socket.recv(64).decode()
            return session if session.token else None
        return None

    def disown(self) -> None:
        """A child neither ends its parent's leases nor keeps them after the parent's death."""
        self._socket.close()

    def is_alive(self) -> bool:
        """The daemon never speaks unasked, so anything to read is the end."""
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        with self._lock:
            return not poller.poll(0)

    def _send(self, verb: str, lease: int) -> None:
        with contextlib.suppress(OSError):
            self._socket.send(f"{verb} {lease}".encode(), socket.MSG_NOSIGNAL)

    def _open(self, lease: int) -> list[int]:
        with self._lock:
            try:
                self._send("open", lease)
                answer, descriptors, _, _ = socket.recv_fds(self._socket, 64, 1)
            except BaseException as error:
                # A late answer must not be taken for the next one's. The leases stay open.
                with os_errors("end the hand-off session"):
                    self._socket.shutdown(socket.SHUT_RD)
                if not isinstance(error, OSError):
                    raise
                answer = b""
        if answer != b"ok":
            raise Error("the daemon no longer has the result", "unavailable")
        return descriptors

    def take(self, lease: Message, cuda_device: int | None, daemon: object) -> LentMemory:
        """Maps a lease. GPU memory keeps `daemon` alive, since it ends with its owner."""
        number, size, pid, forks = lease.id, lease.size, os.getpid(), _forking.gate.forks
        with contextlib.ExitStack() as undo:
            undo.callback(self._send, "discard", number)
            descriptors = self._open(number)
            if cuda_device is not None:
                address = _cuda.open_ipc_handle(cuda_device, lease.cuda_ipc_handle)
            elif not descriptors:
                raise Error("cannot take the daemon's shared memory: too many open files", "io")
            else:
                with open(descriptors[0], "rb", buffering=0):
                    address = _map(descriptors[0], size)
            undo.pop_all()

        def give_back(_kept_alive: object) -> None:
            if cuda_device is None:
                _libc().munmap(address, size)
            elif os.getpid() == pid:
                _cuda.close_ipc_handle(cuda_device, address)
            # The daemon must not write the next result into memory that a child still sees.
            self._send("release" if _forking.gate.forks == forks else "discard", number)

        kept_alive = None if cuda_device is None else daemon
        return LentMemory(address, size, functools.partial(give_back, kept_alive))
