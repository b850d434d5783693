"""Runs programs as if on other file systems. See shared_disk.cpp for their habits."""

import contextlib
import os
import signal
import subprocess

from support.programs import BIN


def disk(habits):
    """The environment for a program."""
    return os.environ | {
        "LD_PRELOAD": str(BIN / "shared_disk.so"),
        "SHARED_DISK": habits,
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


@contextlib.contextmanager
def paused(*arguments, habits=""):
    """Stop `restride` in the midst of writing, and kill it at the end of the block."""
    command = [BIN / "restride", *map(str, arguments), "--threads", "1", "--backend", "cpu"]
    environment = disk(f"pause {habits}")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), process.stderr.read()
            yield process
        finally:
            process.kill()


def finish(process):
    """Let a paused process go on, and return its exit status and messages."""
    process.send_signal(signal.SIGCONT)
    messages = process.communicate(timeout=120)[1]
    return process.returncode, messages
