import json
import os

import numpy as np
from support.programs import Daemon, free_address, run


def with_variables(**variables):
    return os.environ | {f"RESTRIDE_{name}": str(value) for name, value in variables.items()}


def test_health(daemon):
    assert run("health", "--server", daemon.address).stdout == f"{daemon.address} is SERVING\n"
    done = run("health", "--json", env=with_variables(SERVER=daemon.address, TLS=0))
    assert json.loads(done.stdout) == {"address": daemon.address, "status": "SERVING"}


def test_an_absent_daemon_is_named(convert, scan, pixels):
    address = free_address()
    done = run("health", "--server", address, "--retry", 0, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert address in done.stderr
    assert address in convert.refusal(scan, "--server", address, "--retry", 0)


def test_remote_info_is_relative_to_the_root(daemon, tmp_path_factory, scan, pixels):
    relative = scan.relative_to(tmp_path_factory.getbasetemp())
    done = run("info", relative, "--server", daemon.address, "--remote", "--json")
    assert json.loads(done.stdout)["shape"] == [5, 23, 37]


def test_flags_win_over_variables_and_results_ignore_them(tmp_path, scan, pixels):
    token = tmp_path / "token"
    token.write_text("a-token-for-this-test\n")
    command = ["convert", scan, "-o", tmp_path / "a.npy"]
    with Daemon("--token-file", token, "--backend", "cpu") as guarded:
        refused = run(*command, env=with_variables(SERVER=guarded.address), check=False)
        assert (refused.returncode, "token" in refused.stderr) == (1, True)
        variables = with_variables(SERVER=free_address(), TOKEN_FILE=token, ORDER="XYI", SCALE=2)
        run(*command, "--server", guarded.address, env=variables)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), pixels)


def test_a_bad_variable_is_a_wrong_command_line():
    for variable in ("TIMEOUT", "TLS"):
        variables = with_variables(SERVER=free_address(), **{variable: "soon"})
        done = run("health", env=variables, check=False)
        assert (done.returncode, "soon" in done.stderr) == (2, True)


def test_a_remote_input_is_known_under_another_path(
    daemon, tmp_path, tmp_path_factory, write_stack
):
    frames = [write_stack(tmp_path / f"f{number}.tif", (2, 3)) for number in range(40)]
    relative = tmp_path.relative_to(tmp_path_factory.getbasetemp())
    command = ["convert", relative, "--server", daemon.address, "--remote", "--format", "raw"]
    done = run(*command, "-o", tmp_path / "f39.tif", "--overwrite", check=False)
    assert "is an input" in done.stderr
    assert run(*command, "-o", "-", text=False).stdout == np.stack(frames).tobytes()
