import os

import numpy as np
import pytest
from support.programs import Converter, Daemon

# On a GPU machine, RESTRIDE_TEST_BACKEND=cuda runs every conversion on the card.
BACKEND_FLAGS = ["--backend", os.environ.get("RESTRIDE_TEST_BACKEND", "cpu")]


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    config = session.config
    if not config.getoption("--fail-on-skip") or session.exitstatus != pytest.ExitCode.OK:
        return
    if config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def rng():
    return np.random.default_rng(2026)


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """One daemon whose root holds every test's `tmp_path`."""
    if os.environ.get("RESTRIDE_TEST_DAEMON") == "0":
        pytest.skip("this run is without the daemon")
    with Daemon("--root", tmp_path_factory.getbasetemp(), *BACKEND_FLAGS) as started:
        yield started


@pytest.fixture
def convert(tmp_path_factory):
    """Converts in the `restride` process, or by upload to the daemon at RESTRIDE_TEST_SERVER."""
    server = os.environ.get("RESTRIDE_TEST_SERVER")
    return Converter(
        tmp_path_factory.mktemp("out"), BACKEND_FLAGS + ["--server", server] * bool(server)
    )


@pytest.fixture(params=["real", "fake"])
def convert_on_each_device(request, convert):
    """Also takes the engine's GPU path on the fake device, which declines some blocks."""
    if request.param == "real":
        return convert
    return Converter(convert.folder, ["--backend", "cuda"], "restride-fake-gpu")


@pytest.fixture(params=["embedded", "upload", "remote"])
def convert_on_each_route(request, tmp_path_factory):
    flags = list(BACKEND_FLAGS)
    if request.param != "embedded":
        flags += ["--server", request.getfixturevalue("daemon").address]
    if request.param == "remote":
        flags.append("--remote")
    return Converter(tmp_path_factory.mktemp("out"), flags)
