import json
import os
import re

import numpy as np
import pytest
from support.programs import run


def test_version():
    assert re.fullmatch(r"restride \d+\.\d+\.\d+\n", run("--version").stdout)


@pytest.mark.parametrize("command", ["info", "convert", "batch", "preview", "sample", "health"])
def test_help_has_examples(command):
    assert command in run("--help").stdout
    assert f"restride {command} " in run(command, "--help").stdout.partition("Examples:")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "a command is required"),
        ("frobnicate", "'frobnicate' is not a command"),
        ("convert -o a.npy", "INPUT is required"),
        ("convert a.tif", "-o PATH is required"),
        ("convert a.tif -o a.npy --frobnicate", "--frobnicate"),
        ("convert a.tif -o a.npy --order", "--order"),
        ("convert a.tif -o a.jpg", "use --format"),
        ("convert a.tif -o a.npy --format jpg", "unknown format 'jpg'"),
        ("convert a.tif -o - --json", "both need standard output"),
        ("convert a.tif -o - --format npz", "only with npy, raw"),
        ("convert a.tif -o a.npy --remote", "--remote needs --server"),
        ("convert a.tif -o a.npy --select Y", "--select: 'Y' is not AXIS=INDEX"),
        ("convert a.tif -o a.npy --select Y=1:2:3:4", "is not AXIS=INDEX"),
        ("convert a.tif -o a.npy --select Y=::0", "step"),
        ("convert a.tif -o a.npy --select Y=1.5", "'1.5' is not a whole number"),
        ("convert a.tif -o a.npy --select Y=99999999999999999999", "not a whole number"),
        ("convert a.tif -o a.npy --select YX=1", "'YX' is not an axis letter"),
        ("convert a.tif -o a.npy --bin Y=0", "--bin: 0 is less than 1"),
        ("convert a.tif -o a.npy --order 201", "axis letters"),
        ("convert a.tif -o a.npy --scale 2x", "'2x' is not a number"),
        ("convert a.tif -o a.npy --scale 2 --scale 3", "--scale is given twice"),
        ("convert a.tif -o a.npy --layout z", "--layout: 'z' is not one of c, f"),
        ("convert a.tif -o a.npy --dtype complex64", "unknown type"),
        ("convert a.tif -o a.npy --memory lots", "'lots' is not a size"),
        ("convert a.tif -o a.npy --memory -1G", "is not a size"),
        ("convert a.tif -o a.npy --memory 9999999P", "is not a size"),
        ("convert a.tif -o a.npy --threads 0", "--threads"),
        ("convert a.tif -o a.npy --raw-pitch 64", "need --raw-shape"),
        ("convert a.tif -o a.npy --row-align 64", "only with raw"),
        ("convert a.tif -o a.npy --pack ragged", "only with npz"),
        ("convert a.tif -o a.raw --pack csr", "only with npz"),
        ("convert a.tif -o a.npy --compression lzw", "--compression does not work with npy"),
        ("convert a.tif -o a.npy --dark d1.tif d2.tif", "--dark takes one INPUT"),
        ("batch a.tif -o out --shard 2/2", "K from 0 to N - 1"),
        ("preview a.tif -o a.jpg", ".png"),
    ],
)
def test_a_wrong_command_line_is_one_line_and_status_2(tmp_path, arguments, message):
    done = run(*arguments.split(), check=False, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_values_may_start_with_a_minus(convert, scan, pixels):
    result = convert(scan, "--offset", "-5", "--scale=-.5", "--select", "Y=::-1, i=-2")
    np.testing.assert_array_equal(result, pixels[-2, ::-1] * np.float32(-0.5) - 5)


def test_flags_may_come_before_the_input(convert, scan, pixels):
    result = convert("--select", "I=1", "--select", "X=:4", "--dark", scan, scan)
    np.testing.assert_allclose(result, (pixels[1] - pixels.mean(axis=0))[:, :4], atol=0.01)


@pytest.mark.parametrize("size", ["64M", "64m", "0.5G", "64MiB", "64MB", "67108864"])
def test_sizes(convert, scan, pixels, size):
    np.testing.assert_array_equal(convert(scan, "--memory", size), pixels)


@pytest.mark.parametrize("name", ["info", "[raw]", "a b,c"])
def test_an_input_may_have_any_name(tmp_path, write_stack, name):
    write_stack(tmp_path / name / "only.tif")
    assert json.loads(run("info", name, "--json", cwd=tmp_path).stdout)["shape"] == [5, 23, 37]


def test_names_cannot_drive_the_terminal_or_break_json(tmp_path, write_stack):
    name = os.fsdecode(b'a\x1b[2J\n"\xff\xc2\x9b.tif')
    failed = run("info", name, check=False, cwd=tmp_path, text=False)
    assert (failed.returncode, failed.stderr.count(b"\n")) == (1, 1)
    escaped = b'a\\x1b[2J\\x0a"\xff\\xc2\\x9b.tif'
    assert escaped in failed.stderr
    write_stack(tmp_path / name)
    assert escaped in run("info", name, cwd=tmp_path, text=False).stdout
    report = json.loads(run("info", name, "--json", cwd=tmp_path).stdout)
    assert report["files"] == ['a\x1b[2J\n"\ufffd\x9b.tif']
