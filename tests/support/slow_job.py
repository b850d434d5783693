"""A conversion that lasts until the test ends it."""

import contextlib
import subprocess
import time

import numpy as np

from support.programs import BIN

SLOW_FLAGS = ["--bin", "Y=8,X=64", "--dtype", "uint8", "--threads", "1", "--backend", "cpu"]


def write_endless_input(path):
    """A .npy file of 128 GiB that takes no space on disk."""
    shape = (8192, 1024, 8192)
    with path.open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + 2 * int(np.prod(shape)))
    return path


def wait_until(process, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextlib.contextmanager
def started(*arguments, stderr=subprocess.PIPE, **options):
    """Run `restride` with SLOW_FLAGS, and kill it at the end of the block."""
    # Tests that run in the background have SIGINT ignored.
    command = ["env", "--default-signal=INT", BIN / "restride", *map(str, arguments), *SLOW_FLAGS]
    with subprocess.Popen(command, stderr=stderr, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
