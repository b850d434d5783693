import os
import re
import select

import pytest
from support.slow_job import started, write_endless_input

STATUS = r"\d+%,( 0/1 stacks,)? [\d.]+ \w+/s, [\d:]+ left"


@pytest.fixture
def terminal():
    ends = os.openpty()
    yield ends
    for end in ends:
        os.close(end)


def endless(command, folder, *flags, **options):
    source = write_endless_input(folder / "big.npy")
    environment = {**os.environ, "TERM": "xterm"}
    return started(command, source, "-o", folder / "out.npy", *flags, env=environment, **options)


@pytest.mark.parametrize("command", ["convert", "batch"])
def test_a_terminal_gets_a_bar(tmp_path, terminal, command):
    screen, device = terminal
    with endless(command, tmp_path, stderr=device):
        assert select.select([screen], [], [], 60)[0]
        assert re.match(r"\[[#-]+\] " + STATUS, os.read(screen, 4096).decode())


def test_quiet(tmp_path, terminal):
    screen, device = terminal
    with endless("convert", tmp_path, "--quiet", stderr=device) as process:
        assert not select.select([screen], [], [], 1)[0]
        assert process.poll() is None


def test_a_log_gets_plain_lines(tmp_path):
    with endless("convert", tmp_path) as process:
        assert re.fullmatch(STATUS + "\n", process.stderr.readline())
