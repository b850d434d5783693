"""What keeps gRPC and the hand-off usable in a forked child, such as a DataLoader's worker."""

import importlib
import os
import threading
import weakref
from typing import Protocol

# Without this, gRPC's connections fail at random after a fork. Its core reads the variable when
# the first channel opens, but its Python half has read it already if it was imported before.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "1")

import grpc
from grpc._cython import cygrpc

if os.environ["GRPC_ENABLE_FORK_SUPPORT"] == "1":
    cygrpc._GRPC_ENABLE_FORK_SUPPORT = True


class Inherited(Protocol):
    def disown(self) -> None:
        """Called in a child, to let go of what belongs to the parent."""


class _Gate:
    """gRPC hangs a child if a thread was inside it at the fork, so a fork waits for `with` blocks
    to end, and new ones wait for the fork."""

    def __init__(self) -> None:
        self.forks = 0
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._inside = self._forks_waiting = 0

    def __enter__(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._forks_waiting == 0)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._inside -= 1
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._forks_waiting += 1
            self.forks += 1
            self._changed.wait_for(lambda: self._inside == 0)

    def open(self) -> None:
        with self._changed:
            self._forks_waiting -= 1
            self.forks += 1
            self._changed.notify_all()


#: `gate.forks` rises both before and after each fork.
gate = _Gate()
_inherited: weakref.WeakSet[Inherited] = weakref.WeakSet()
_idle_channels: dict[int, grpc.Channel] = {}
_preparing = threading.Lock()


def disown_in_children(resource: Inherited) -> None:
    _inherited.add(resource)


def prepare_grpc(target: str) -> None:
    """Called within the gate, before each channel opens."""
    with _preparing:
        if os.getpid() in _idle_channels:
            return
        # gRPC stops in the background after its last channel closes, and a fork meanwhile hangs
        # the child. This channel prevents that. It is never used, so it never connects.
        _idle_channels[os.getpid()] = grpc.insecure_channel(target)
        if len(_idle_channels) == 1 and _CAN_FORK:
            # The last hook to register runs first. Those of gRPC and of thread pools must come
            # after the gate's, since they pause what the calls inside it need.
            importlib.import_module("concurrent.futures.thread")
            os.register_at_fork(before=gate.close, after_in_parent=gate.open)


def _start_afresh() -> None:
    gate.reset()
    for resource in list(_inherited):
        resource.disown()


_CAN_FORK = hasattr(os, "register_at_fork")
if _CAN_FORK:
    os.register_at_fork(after_in_child=_start_afresh)
