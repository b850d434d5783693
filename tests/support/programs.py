"""Runs the built programs as a user would."""

import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("RESTRIDE_TEST_BIN", REPOSITORY / "build" / "bin")).resolve()


def run(*arguments, check=True, timeout=120, program="restride", limit=None, **options):
    """Run `restride` and return the finished process. `limit` holds flags of prlimit."""
    options.setdefault("text", True)
    # With a preexec_fn, grpcio would start threads in the child, which abort it now and then.
    command = [*(["prlimit", *limit.split()] if limit else []), BIN / program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, done.stderr
    return done


def failed_start(*flags, status):
    command = [BIN / "restrided", "--backend", "cpu", *map(str, flags)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == status, done.stderr
    (line,) = done.stderr.splitlines()
    return line


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def scrape(address):
    """Return the daemon's metrics by name, labels included."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/metrics", timeout=30) as page:
        lines = page.read().decode().splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


class Daemon:
    """A `restrided` on loopback, for use in a `with` block."""

    def __init__(self, *flags, address=None, env=None, program="restrided"):
        self.address = address or free_address()
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [BIN / program, "--listen", self.address, *map(str, flags)]
        self.process = subprocess.Popen(command, stderr=self._log, env=env)

    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def __enter__(self):
        deadline = time.monotonic() + 60
        while "listening on" not in self.log():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise AssertionError(f"the daemon did not start: {self.log()}")
            time.sleep(0.01)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()


@dataclass
class Converter:
    """`restride convert` on one route, writing into `folder`."""

    folder: Path
    route_flags: list = field(default_factory=list)
    program: str = "restride"
    report: dict = field(default_factory=dict)

    def run(self, *arguments, **options):
        return run("convert", *arguments, *self.route_flags, program=self.program, **options)

    def to_file(self, name, *arguments):
        output = self.folder / name
        done = self.run(*arguments, "-o", output, "--json", "--overwrite")
        self.report = json.loads(done.stdout)
        return output

    def __call__(self, *arguments):
        return np.load(self.to_file("out.npy", *arguments))

    def refusal(self, *arguments, status=1, name="refused.npy"):
        """Return the message of a run that must fail and leave nothing behind."""
        before = set(self.folder.iterdir())
        done = self.run(*arguments, "-o", self.folder / name, check=False)
        assert done.returncode == status, done.stderr
        assert set(self.folder.iterdir()) == before
        return done.stderr
