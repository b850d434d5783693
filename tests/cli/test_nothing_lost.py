import os
import signal

import numpy as np
import pytest
from support.programs import run
from support.slow_job import SLOW_FLAGS, started, wait_until, write_endless_input


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def parts_of(output):
    return list(output.parent.glob(f".{output.name}.restride-part.*.new"))


def is_being_written(output):
    return any(part.stat().st_size > 0 for part in parts_of(output))


def test_an_existing_output_is_kept_unless_overwritten(scan, pixels, out):
    output = out / "a.npy"
    output.write_text("old")
    output.chmod(0o600)
    done = run("convert", scan, "-o", output, check=False)
    assert (done.returncode, output.read_text()) == (1, "old")
    assert "--overwrite" in done.stderr
    run("convert", scan, "-o", output, "--overwrite")
    np.testing.assert_array_equal(np.load(output), pixels)
    assert output.stat().st_mode & 0o777 == 0o600
    assert list(out.iterdir()) == [output]


def test_an_output_that_appears_meanwhile_is_kept(tmp_path, out):
    source = write_endless_input(tmp_path / "big.npy")
    output = out / "a.npy"
    with started("convert", source, "-o", output, "--select", "I=:32") as process:
        wait_until(process, lambda: is_being_written(output))
        with output.open("x") as file:
            file.write("theirs")
        assert process.wait() == 1
        assert "already exists" in process.stderr.read()
    assert output.read_text() == "theirs"
    assert list(out.iterdir()) == [output]


@pytest.mark.parametrize("victim", ["a.ome.tif", "b.ome.tif", "dark.tif", "link", "hard"])
def test_an_input_is_never_overwritten(
    convert_on_each_route, tmp_path, write_ome_set, write_stack, victim
):
    first = tmp_path / "a.ome.tif"
    write_ome_set(first, tmp_path / "b.ome.tif")
    write_stack(tmp_path / "dark.tif", (9, 11))
    (tmp_path / "link").symlink_to(first)
    (tmp_path / "hard").hardlink_to(first)
    before = (tmp_path / victim).read_bytes()
    flags = ["--dark", tmp_path / "dark.tif", "--format", "raw", "--overwrite"]
    assert "is an input" in convert_on_each_route.refusal(first, *flags, name=tmp_path / victim)
    assert (tmp_path / victim).read_bytes() == before


def test_a_folder_is_not_replaced_by_a_file(convert, scan, pixels):
    (convert.folder / "refused.npy").mkdir()
    assert "is a folder" in convert.refusal(scan, "--overwrite")


def test_a_missing_folder_is_named(convert, scan, pixels):
    assert "nowhere/a.npy: No such file" in convert.refusal(scan, name="nowhere/a.npy")


def test_links_pipes_and_long_names(scan, pixels, out):
    target = out / ("n" * 251 + ".raw")
    target.write_text("old")
    (out / "link.raw").symlink_to(target)
    run("convert", scan, "-o", out / "link.raw", "--overwrite")
    assert target.read_bytes() == pixels.tobytes()
    os.mkfifo(out / "pipe.raw")
    with open(os.open(out / "pipe.raw", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        run("convert", scan, "-o", out / "pipe.raw", "--overwrite")
        assert pipe.read() == pixels.tobytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_job_leaves_the_old_output(tmp_path, scan, pixels, out, number):
    output = out / "a.npy"
    output.write_text("old")
    command = ["convert", write_endless_input(tmp_path / "big.npy"), "-o", output, "--overwrite"]
    with started(*command) as process:
        wait_until(process, lambda: is_being_written(output))
        process.send_signal(number)
        assert process.wait(30) == -number
    assert output.read_text() == "old"
    assert bool(parts_of(output)) == (number == signal.SIGKILL)
    run("convert", scan, "-o", output, "--overwrite")
    assert list(out.iterdir()) == [output]


def test_a_killed_store_is_cleared_and_the_old_one_kept(tmp_path, scan, pixels, out):
    store = out / "a.zarr"
    run("convert", scan, "-o", store)
    old = (store / "zarr.json").read_text()
    source = write_endless_input(tmp_path / "big.npy")
    with started("convert", source, "-o", store, "--overwrite") as process:
        wait_until(process, lambda: is_being_written(store))
    assert "already exists" in run("convert", scan, "-o", store, check=False).stderr
    assert list(out.iterdir()) == [store]
    assert (store / "zarr.json").read_text() == old


def test_a_store_replaces_no_other_folder(convert, tmp_path, scan, pixels, out):
    (out / "thesis.txt").write_text("years of work")
    assert "no Zarr store" in convert.refusal(scan, "--format", "zarr", "--overwrite", name=out)
    store = convert.to_file("a.zarr", scan)
    inside = scan.rename(store / "scan.tif")
    assert "is an input" in convert.refusal(inside, "--overwrite", name=store)


def test_two_writers_of_one_output(tmp_path, scan, pixels, out):
    output = out / "a.npy"
    with started("convert", write_endless_input(tmp_path / "big.npy"), "-o", output) as process:
        wait_until(process, lambda: is_being_written(output))
        assert (
            "another process is writing" in run("convert", scan, "-o", output, check=False).stderr
        )
        assert is_being_written(output)


@pytest.mark.parametrize("frames", [5, 500])
@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_no_room_leaves_the_old_output(scan, write_stack, out, name, frames):
    write_stack(scan, (frames, 23, 37))
    output = out / name
    output.write_text("old")
    done = run(
        *["convert", scan, "-o", output, "--overwrite"],
        check=False,
        limit="--fsize=4096",
    )
    assert (done.returncode, done.stderr) == (
        1,
        f"restride: cannot write {output}: File too large\n",
    )
    assert output.read_text() == "old"
    assert list(out.iterdir()) == [output]


def test_a_killed_batch_resumes_and_clears_only_its_own_leftovers(tmp_path, out, rng):
    small = rng.integers(0, 200, (2, 8, 512), np.uint16)
    inputs = [tmp_path / "a.npy", write_endless_input(tmp_path / "b.npy")]
    np.save(inputs[0], small)
    with started("batch", *inputs, "-o", out) as process:
        wait_until(process, lambda: (out / "a.npy").exists() and is_being_written(out / "b.npy"))
    assert not (out / "b.npy").exists()
    anothers = out / ".c.npy.restride-part"
    anothers.write_text("in progress on another node")
    np.save(inputs[1], small)
    assert "1 converted (16 bytes), 1 up to date" in (
        run("batch", *inputs, "-o", out, "--resume", *SLOW_FLAGS).stderr
    )
    np.testing.assert_array_equal(np.load(out / "b.npy"), np.load(out / "a.npy"))
    assert list(out.glob(".*-part*")) == [anothers]
