"""The package's programs, and a `restrided` that only this user reaches and this process owns."""

import os
import re
import shutil
import subprocess
import tempfile
import time
import weakref
from collections.abc import Mapping
from typing import Any

from . import _forking
from ._errors import Error, os_errors

_START_SECONDS = 120
# A socket's path must be short, and gRPC reads it as part of a URL.
_SOCKET_FOLDER = r"[-A-Za-z0-9_./]{1,60}"
# These are set for other daemons, or for clients.
_IGNORED_VARIABLES = ("RESTRIDE_TLS", "RESTRIDE_TOKEN", "RESTRIDE_USERS", "RESTRIDE_METRICS")
# Its input closes when this process ends, even by SIGKILL.
_WATCHDOG = 'read _; kill -KILL "$0"; rm -rf "$1"'


def find_program(name: str) -> str:
    """The wheel's own copy, or else the one on the PATH."""
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin")
    program = shutil.which(name, path=folder) or shutil.which(name)
    if program is None:
        raise Error(
            f"{name} is not on the PATH, and this package is the pure client, which has no "
            "programs. Install restride's wheel for Linux, or run scripts/setup in its repository "
            "and add build/bin to the PATH, or use restride.connect() for a daemon elsewhere",
            "not_found",
        )
    return program


def for_other_process(path: str) -> str:
    """Some paths name another file in each process."""
    path = re.sub("^/dev/stdin$", "/dev/fd/0", path)
    return re.sub("^/(dev(?=/fd/)|proc/(thread-)?self(?=/))", f"/proc/{os.getpid()}", path)


class Daemon:
    """Stops when the last reference to it goes."""

    def __init__(self, arguments: list[str], variables: Mapping[str, str]) -> None:
        program = find_program("restrided")
        temporary = os.path.abspath(tempfile.gettempdir())
        suits_socket = re.fullmatch(_SOCKET_FOLDER, temporary)
        folder = tempfile.mkdtemp(prefix="restride-", dir=temporary if suits_socket else "/tmp")
        variables = {**variables, "TMPDIR": temporary}
        self.address = f"unix:{folder}/socket"
        self._processes: list[subprocess.Popen[bytes]] = []
        self._stop = weakref.finalize(self, _stop, self._processes, folder)
        _forking.disown_in_children(self)
        try:
            with os_errors(f"start {program}"):
                self._start([program, "--listen", self.address, *arguments], variables, folder)
        except BaseException:
            self._stop()
            raise

    def _start(self, command: list[str], variables: Mapping[str, str], folder: str) -> None:
        environment = {k: v for k, v in variables.items() if not k.startswith(_IGNORED_VARIABLES)}
        log_path = os.path.join(folder, "log")
        with open(log_path, "ab") as log:
            # In a session of its own, so that Ctrl-C interrupts a call and not the daemon.
            apart: dict[str, Any] = {"stdout": log, "stderr": log, "start_new_session": True}
            daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, **apart)
            self._processes.append(daemon)
            watchdog = ["/bin/sh", "-c", _WATCHDOG, str(daemon.pid), folder]
            self._processes.append(subprocess.Popen(watchdog, stdin=subprocess.PIPE, **apart))
        deadline = time.monotonic() + _START_SECONDS
        while True:
            has_failed = daemon.poll() is not None or time.monotonic() > deadline
            with open(log_path, errors="replace") as text:
                said = text.read().strip()
            if has_failed:
                reason = said.rpartition("\n")[2].removeprefix("restrided: ") or "it says nothing"
                code = "invalid_request" if daemon.returncode == 2 else "unavailable"
                raise Error(f"restrided did not start: {reason}", code)
            if "listening on" in said:
                return
            time.sleep(0.005)

    def disown(self) -> None:
        self._stop.detach()
        for process in self._processes:
            if process.stdin is not None:
                process.stdin.close()
            # It is not this process's child, so there is nothing to wait for.
            process.returncode = 0


def _stop(processes: list[subprocess.Popen[bytes]], folder: str) -> None:
    """The daemon has nothing to save, so it need not drain.

    This process may be killed at any point, so the watchdog stays until its work is done. The
    daemon is reaped only after that, or the watchdog might meet another process of its number.
    """
    for daemon in processes[:1]:
        daemon.kill()
    shutil.rmtree(folder, ignore_errors=True)
    for process in reversed(processes):
        with process:
            process.kill()
