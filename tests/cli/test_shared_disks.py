"""Outputs and inputs on file systems whose locks, inodes and opens are not a local disk's."""

import fcntl
import os
import shutil
import signal
import threading
import time

import h5py
import numpy as np
import pytest
import zarr
from support.programs import Daemon, run
from support.shared_disk import disk, finish, paused

CLUSTER = "no_locks nfs"
SHAPE = (64, 128, 256)
IN_PIECES = {"a.npy": ["--memory", "1M"], "a.zarr": ["--memory", "2M", "--chunks", "I=1"]}
each_kind = pytest.mark.parametrize("name", IN_PIECES)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def job(tmp_path, write_stack, out):
    """Return the arguments that convert a new stack, and its pixels."""

    def make(name, *flags):
        source = tmp_path / f"{len(list(tmp_path.iterdir()))}.tif"
        pixels = write_stack(source, SHAPE)
        return ["convert", source, "-o", out / name, *IN_PIECES[name], *flags], pixels

    return make


def assert_holds(output, pixels):
    found = zarr.open(output, mode="r")[...] if output.is_dir() else np.load(output)
    np.testing.assert_array_equal(found, pixels)


def backdate(folder, days):
    for path in folder.rglob("*"):
        os.utime(path, (0, time.time() - days * 86400))


@each_kind
@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
@pytest.mark.parametrize("habits", ["no_locks", CLUSTER, f"{CLUSTER} other_node"])
def test_each_writer_publishes_only_its_own(job, out, name, overwrite, habits):
    (first_job, first_pixels), (second_job, second_pixels) = (job(name, *overwrite) for _ in "12")
    with (
        paused(*first_job, habits="no_locks") as first,
        paused(*second_job, habits=habits) as second,
    ):
        assert finish(first)[0] == 0
        assert_holds(out / name, first_pixels)
        status, messages = finish(second)
    assert (status, "already exists" in messages) == ((0, False) if overwrite else (1, True))
    assert_holds(out / name, second_pixels if overwrite else first_pixels)
    assert os.listdir(out) == [name]


@each_kind
@pytest.mark.parametrize("habits", ["", CLUSTER])
@pytest.mark.parametrize("removed", [".*", ".*.new"])
def test_a_writer_whose_part_was_removed_fails(job, out, name, habits, removed):
    old_job, old_pixels = job(name)
    run(*old_job)
    with paused(*job(name, "--overwrite")[0], habits=habits) as writer:
        for part in out.glob(removed):
            shutil.rmtree(part) if part.is_dir() else part.unlink()
        status, messages = finish(writer)
    assert (status, "was removed while it was being written" in messages) == (1, True)
    assert_holds(out / name, old_pixels)
    assert os.listdir(out) == [name]


@each_kind
@pytest.mark.parametrize(
    ("killed_on", "cleared_on"), [(CLUSTER, CLUSTER), ("nfs", "nfs"), ("other_node", "")]
)
def test_a_part_is_cleared_when_its_writer_is_surely_dead(job, out, name, killed_on, cleared_on):
    command, pixels = job(name)
    with paused(*command, habits=killed_on):
        pass
    assert any(out.glob(".*.new"))
    run(*command, env=disk(cleared_on))
    assert_holds(out / name, pixels)
    assert os.listdir(out) == [name]


@each_kind
def test_a_killed_writer_is_not_forgotten_when_its_rival_ends(job, out, name):
    command, _ = job(name, "--overwrite")
    with paused(*command, habits=CLUSTER) as first, paused(*command, habits=CLUSTER):
        assert finish(first)[0] == 0
    run(*command, env=disk(CLUSTER))
    assert os.listdir(out) == [name]


@each_kind
def test_a_part_from_another_node_stays_for_a_week(job, out, name):
    command, pixels = job(name, "--overwrite")
    with paused(*job(name, "--overwrite")[0], habits=f"{CLUSTER} other_node") as distant:
        for days, is_kept in [(6, True), (8, False)]:
            backdate(out, days)
            run(*command, env=disk("nfs"))
            assert any(out.glob(".*.new")) == is_kept
        assert finish(distant)[0] == 1
    assert_holds(out / name, pixels)
    assert os.listdir(out) == [name]


@each_kind
@pytest.mark.parametrize("habits", ["nfs", "no_locks"])
def test_a_part_of_the_first_release_is_cleared_only_where_locks_tell(job, out, name, habits):
    part = out / f".{name}.restride-part"
    part.write_text("half")
    if name.endswith(".zarr"):
        (out / f"{part.name}.new/c").mkdir(parents=True)
    parts = set(os.listdir(out))
    command, pixels = job(name, "--overwrite")
    run(*command, env=disk(habits))
    assert_holds(out / name, pixels)
    assert (set(os.listdir(out)), part.read_text()) == (parts | {name}, "half")
    with part.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another process is writing" in run(*command, check=False).stderr
    run(*command)
    assert os.listdir(out) == [name]


def test_a_store_that_a_killed_writer_moved_aside_is_put_back(job, out):
    command, pixels = job("a.zarr")
    run(*command)
    with paused(*job("a.zarr", "--overwrite")[0], habits=CLUSTER):
        (part,) = out.glob(".*.new")
        (out / "a.zarr").rename(part.with_suffix(".old"))
    assert "already exists" in run(*command, env=disk(CLUSTER), check=False).stderr
    assert_holds(out / "a.zarr", pixels)
    assert os.listdir(out) == ["a.zarr"]


@pytest.mark.parametrize(("name", "flags"), [("a.h5", []), ("a.mat", ["--mat-version", "7.3"])])
def test_hdf5_on_smb(scan, pixels, out, name, flags):
    run("convert", scan, "-o", out / name, "--order", "IYX", *flags, env=disk("smb"))
    with h5py.File(out / name) as file:
        np.testing.assert_array_equal(file["data"], pixels.T if flags else pixels)


def test_a_leased_file_is_waited_for(convert_on_each_route, scan, pixels):
    asked = threading.Event()
    with scan.open("r+b") as held:

        def give_up(*_):
            asked.set()
            fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_UNLCK)

        before = signal.signal(signal.SIGIO, give_up)
        try:
            fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            np.testing.assert_array_equal(convert_on_each_route(scan), pixels)
        finally:
            signal.signal(signal.SIGIO, before)
    assert asked.is_set()


def test_a_fifo_is_not_waited_for(convert_on_each_route, scan):
    os.mkfifo(scan)
    assert "not a regular file" in convert_on_each_route.refusal(scan)


@pytest.fixture(params=["embedded", "upload", "remote"])
def convert_with(request, tmp_path, out):
    """Convert on each route, with the inputs on a disk of some habits."""

    def convert(habits, *arguments):
        command = ["convert", *arguments, "-o", out / "a.npy", "--overwrite", "--backend", "cpu"]
        if request.param == "embedded":
            return run(*command, env=disk(habits), check=False)
        with Daemon("--root", tmp_path, "--backend", "cpu", env=disk(habits)) as daemon:
            command += ["--server", daemon.address, *["--remote"] * (request.param == "remote")]
            return run(*command, env=disk(habits), check=False)

    return convert


def test_inode_numbers_may_change_between_opens(convert_with, tmp_path, write_stack, out):
    frames = [write_stack(tmp_path / f"in/f{number}.tif", (4, 6)) for number in range(300)]
    done = convert_with("inodes", tmp_path / "in")
    assert done.returncode == 0, done.stderr
    assert_holds(out / "a.npy", frames)


def test_salvage_reads_a_growing_file_as_it_was(convert_with, scan, pixels, out):
    assert "changed while it was being" in convert_with("grow", scan).stderr
    done = convert_with("grow", scan, "--salvage")
    assert done.returncode == 0, done.stderr
    assert_holds(out / "a.npy", pixels)


@pytest.mark.parametrize("change", ["append", "shrink", "rewrite", "rewrite longer"])
def test_salvage_lets_no_other_change_pass(job, write_stack, out, change):
    command, pixels = job("a.npy", "--salvage")
    source = command[1]
    with paused(*command) as reader:
        if change == "shrink":
            os.truncate(source, source.stat().st_size - 1)
        else:
            frames = {"append": 1, "rewrite": SHAPE[0], "rewrite longer": SHAPE[0] + 1}[change]
            write_stack(source, (frames, *SHAPE[1:]), append=change == "append")
        status, messages = finish(reader)
    if change == "append":
        assert status == 0, messages
        assert_holds(out / "a.npy", pixels)
    else:
        assert (status, "while it was being read" in messages) == (1, True)
