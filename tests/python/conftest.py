import contextlib
import os
import subprocess
import sys
import tempfile

import numpy as np
import pytest
import restride
import tifffile
from support.programs import BIN, REPOSITORY, Daemon, free_address, scrape

BACKEND = os.environ.get("RESTRIDE_TEST_BACKEND", "cpu")


@pytest.fixture(autouse=True)
def user_environment(monkeypatch, tmp_path):
    """The programs and the package are found by other processes too."""
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "client" / "python"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path, rng):
    """Writes random plain pages. Returns the path and the pixels."""

    def save(name="scan.tif", shape=(6, 20, 30), **options):
        pixels = rng.integers(0, 2**16, shape, dtype=np.uint16)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, pixels, **{"photometric": "minisblack", "metadata": None, **options})
        return path, pixels

    return save


@pytest.fixture
def client(daemon):
    with restride.connect(daemon.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def lending_daemon(tmp_path_factory):
    flags = ["--root", tmp_path_factory.getbasetemp(), "--handoff", "--backend", BACKEND]
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(*flags, address=f"unix:{folder}/socket") as started,
    ):
        yield started


@pytest.fixture(params=["tcp", "handoff"])
def any_client(request):
    daemon = request.getfixturevalue("daemon" if request.param == "tcp" else "lending_daemon")
    with restride.connect(daemon.address) as connected:
        yield connected


@pytest.fixture
def start(tmp_path):
    """Starts a daemon of the test's own. With `lending`, it gains `lent_bytes()`."""
    with contextlib.ExitStack() as stack:

        def start(*flags, address=None, lending=False, backend=BACKEND):
            metrics = free_address()
            if lending:
                address = f"unix:{stack.enter_context(tempfile.TemporaryDirectory())}/socket"
                flags = [*flags, "--handoff", "--metrics", metrics]
            flags = ["--root", tmp_path, "--backend", backend, *flags]
            daemon = stack.enter_context(Daemon(*flags, address=address))
            daemon.lent_bytes = lambda: scrape(metrics)["restride_handoff_bytes"]
            return daemon

        yield start


@pytest.fixture
def script():
    """Starts Python on a text, and kills it when the test ends."""
    with contextlib.ExitStack() as stack:

        def script(text, *arguments):
            command = [sys.executable, "-uc", text, *map(str, arguments)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command, **pipes))
            stack.callback(process.kill)
            return process

        yield script
