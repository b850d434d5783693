"""The daemons behind the calls that need no `connect`: one for the CPU, and one for each GPU used.

Each sees only its own GPU, or none, so a process never starts a context on another.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _cuda, _forking
from ._connection import Connection
from ._daemon import Daemon
from ._errors import Error
from ._handoff import Session
from ._settings import Settings

if TYPE_CHECKING:
    import grpc

_ARGUMENTS = [
    "--handoff",
    "--quiet",
    *(f"--root={r}" for r in ("/", "s3://", "https://", "http://")),
]
_NOT_STARTED = Settings(("unix:(not started)",), retry=0.2)
#: A daemon has the variables of its start, so a change to one of these calls for another.
_URL_VARIABLES = (
    "AWS_",
    "SSL_CERT_",
    "CURL_CA_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
)


class SharedDaemon(Connection):
    """Starts a daemon whenever it can reach none. Forked children and pickles use the same one."""

    def __init__(self, gpu: str | None, settings: Settings = _NOT_STARTED) -> None:
        super().__init__(settings)
        #: As CUDA_VISIBLE_DEVICES names it.
        self.gpu = gpu
        self.variables = _url_variables()

    def __reduce__(self) -> tuple[Any, ...]:
        # GPU memory ends with its daemon, so a process relies only on its own or its parent's.
        return _for_gpu, (self.gpu, self.settings if self.gpu is None else _NOT_STARTED)

    def close(self) -> None:
        """Others may be in the middle of a call."""

    def for_result(self, to: object) -> Connection:
        return shared_daemon(to) if _cuda.wants_gpu(to) else self

    def session(self) -> Session:
        with self._lock:
            # A cleaner of temporary files may have taken the socket.
            has_socket = os.path.exists(self.settings.socket_path or "")
            if self._session is None or not (has_socket and self._session.is_alive()):
                self._session = self._reach() or self._start()
            return self._session

    def channel(self, number: int, is_direct: bool) -> grpc.Channel:
        self.session()
        return super().channel(number, is_direct)

    def _reach(self) -> Session | None:
        path = self.settings.socket_path
        with contextlib.suppress(OSError):
            # Once a daemon's folder is gone, anybody may make one of that name.
            if (
                path
                and os.path.isabs(path)
                and os.lstat(os.path.dirname(path)).st_uid == os.geteuid()
            ):
                return Session.connect(path)
        return None

    def _start(self) -> Session:
        variables = {**os.environ, "CUDA_VISIBLE_DEVICES": self.gpu or ""}
        variables.pop("RESTRIDE_DEVICES", None)
        backend = "cpu" if self.gpu is None else "cuda"
        try:
            daemon = Daemon([*_ARGUMENTS, f"--backend={backend}"], variables)
        except Error as error:
            if self.gpu is None or error.code != "unavailable":
                raise
            raise Error(str(error).removeprefix("restrided did not start: "), "no_gpu") from None
        self.daemon, self._channels = daemon, {}
        self.settings = Settings((daemon.address,), retry=_NOT_STARTED.retry)
        session = self._reach()
        if session is None:
            raise Error(f"cannot reach the daemon just started at {daemon.address}", "unavailable")
        return session


class _Registry:
    def __init__(self) -> None:
        self.daemons: dict[str | None, SharedDaemon] = {}
        self.disown()
        _forking.disown_in_children(self)

    def disown(self) -> None:
        self.lock = threading.Lock()


_registry = _Registry()


def _url_variables() -> dict[str, str]:
    return {
        name: os.environ[name] for name in os.environ if name.upper().startswith(_URL_VARIABLES)
    }


def _for_gpu(gpu: str | None, settings: Settings = _NOT_STARTED) -> SharedDaemon:
    """`settings` says where to look first, if this process has no such daemon yet."""
    with _registry.lock:
        known = _registry.daemons.get(gpu)
        if known is None or known.variables != _url_variables():
            known = _registry.daemons[gpu] = SharedDaemon(gpu, _NOT_STARTED if known else settings)
        return known


def _visible_name(ordinal: int) -> str:
    """A process numbers its GPUs by their places in CUDA_VISIBLE_DEVICES."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return str(ordinal)
    names = [name.strip() for name in listed.split(",")]
    if ordinal >= len(names) or not all(names[: ordinal + 1]):
        raise Error(f"there is no GPU {ordinal}: CUDA_VISIBLE_DEVICES is {listed!r}", "no_gpu")
    return names[ordinal]


def shared_daemon(to: object = None, options: Mapping[str, Any] | None = None) -> SharedDaemon:
    """The one for a result in `to`, or else for the back end that the keywords ask for."""
    if not _cuda.wants_gpu(to):
        if str((options or {}).get("backend")).lower() != "cuda":
            return _for_gpu(None)
        to = "cuda"
    return _for_gpu(_visible_name(_cuda.device_ordinal(to)))
