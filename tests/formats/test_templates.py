"""Output names with fields, which give one output for each index."""

import json
import os

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from support.programs import run
from support.readers import read_output
from support.shared_disk import disk, finish, paused


def tree(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def read(path):
    return np.load(path) if path.suffix == ".npy" else read_output(path)


@pytest.mark.parametrize(
    "variant",
    [
        ".npy",
        ".npy --layout f",
        ".mat",
        ".h5",
        ".tif",
        ".ome.tif --compression zstd",
        ".zarr --chunks Y=64",
    ],
)
def test_each_format_on_each_route(convert_on_each_route, stack, variant):
    array, path = stack(2, 3, 2, 150, 301, axes="TZCYX")
    extension, *flags = variant.split()
    flags += ["--order", "TZCYX", "--memory", "1M"]
    convert_on_each_route.to_file("new/c{C}/z{Z:03}" + extension, path, *flags)
    folder = convert_on_each_route.folder
    assert os.listdir(folder) == ["new"]
    assert len(list(folder.glob("new/*/*"))) == 6
    for z, c in np.ndindex(3, 2):
        written = read(folder / f"new/c{c}/z{z:03}{extension}")
        assert_array_equal(written, array[:, z, c], strict=True)


@pytest.mark.parametrize("axes", ["I", "Y", "X", "S", "XI", "IYXS"])
@pytest.mark.parametrize("variant", [".npy", ".tif --compression lzw"])
def test_any_axes(convert_on_each_device, stack, axes, variant):
    array, path = stack(4, 5, 6, 3, axes="IYXS")
    extension, *flags = variant.split()
    name = "_".join(f"{{{axis}}}" for axis in axes) + extension
    folder = convert_on_each_device.to_file(name, path, *flags).parent
    array = np.moveaxis(array, ["IYXS".index(axis) for axis in axes], range(len(axes)))
    indices = list(np.ndindex(array.shape[: len(axes)]))
    assert len(os.listdir(folder)) == len(indices)
    for index in indices:
        assert_array_equal(read(folder / ("_".join(map(str, index)) + extension)), array[index])


def test_each_output_has_its_metadata(convert, hyperstack):
    convert.to_file(
        "{C}_{T}.ome.tif", hyperstack[1], "--channel-names", "a,b,c", "--select", "Z=1:"
    )
    facts = json.loads(run("info", convert.folder / "2_1.ome.tif", "--json").stdout)
    assert (facts["axes"], facts["origins"]) == ("ZYX", {"Z": 1.5})
    assert [channel["name"] for channel in facts["channels"]] == ["c"]
    assert {axis: each["size"] for axis, each in facts["pixel_sizes"].items()} == {
        "Z": 1.5,
        "Y": 0.25,
        "X": 0.5,
    }


@pytest.mark.parametrize("flags", [[], ["--compression", "deflate"]])
def test_many_unfinished_outputs_take_few_descriptors(convert, stack, flags):
    array, path = stack(2, 400, 40, 50, axes="TZYX")
    convert.run(
        *[path, "-o", convert.folder / "{Z}.tif", "--memory", "256K", "--threads", 3, *flags],
        limit="--nofile=128",
    )
    for z in 0, 77, 399:
        assert_array_equal(tifffile.imread(convert.folder / f"{z}.tif"), array[:, z])


def test_existing_files(convert, stack):
    array, path = stack(4, 5, 6)
    folder = convert.folder
    (folder / "notes.txt").write_text("mine")
    (folder / "s02.tif").write_text("old")
    (folder / "s02.tif").chmod(0o600)
    for dry in [], ["--dry-run"]:
        assert "s02.tif already exists" in convert.refusal(path, *dry, name="s{I:02}.tif")
    convert.to_file("s{I:02}.tif", path, "--sync")
    assert not convert.report["warnings"]
    assert sorted(os.listdir(folder)) == ["notes.txt", *(f"s0{i}.tif" for i in range(4))]
    assert (folder / "s02.tif").stat().st_mode & 0o777 == 0o600
    convert.to_file("s{I:02}.tif", path, "--select", "I=1:")
    assert "also fits 1 older file" in convert.report["warnings"][0]
    assert_array_equal(tifffile.imread(folder / "s02.tif"), array[3])
    message = convert.refusal(
        folder / "s03.tif", "--overwrite", "--order", "IYX", name="s{I:02}.tif"
    )
    assert "an input is never overwritten" in message


def test_a_failure_changes_nothing(convert, stack):
    _, path = stack(5, 300, 400)
    folder = convert.folder
    convert.to_file("old/{I}.tif", path, "--dtype", "uint8")
    (folder / "old/3.tif").unlink()
    (folder / "old/3.tif").mkdir()
    before = tree(folder)
    for name in "new/deep/{I}.tif", "old/{I}.tif":
        done = convert.run(path, "-o", folder / name, "--overwrite", check=False, env=disk("full"))
        assert "No space left on device" in done.stderr
        assert tree(folder) == before
    done = convert.run(path, "-o", folder / "old/{I}.tif", "--overwrite", check=False)
    assert "3.tif already exists and is a folder" in done.stderr
    assert tree(folder) == before


def test_a_kill_leaves_no_folder_and_the_next_run_clears_up(convert, stack):
    _, path = stack(5, 30, 40)
    arguments = ["convert", path, "-o", convert.folder / "new/{I}.tif"]
    with paused(*arguments):
        assert "another process is writing" in run(*arguments, check=False).stderr
    assert all(name.startswith(".") for name in os.listdir(convert.folder))
    run(*arguments)
    assert sorted(tree(convert.folder)) == ["new", *(f"new/{i}.tif" for i in range(5))]


def test_two_runs_may_make_one_folder(convert, stack):
    _, path = stack(3, 30, 40)
    with paused("convert", path, "-o", convert.folder / "new/a{I}.tif") as first:
        run("convert", path, "-o", convert.folder / "new/b{I}.tif")
        assert finish(first) == (0, "")
    assert len(tree(convert.folder)) == 1 + 6


@pytest.mark.parametrize(
    ("name", "written"),
    [(name, name) for name in ("a{b}{}{1}.npy", "run{A}.npy", "{Z}/a.npy", "50%done.npy", "{I.npy")]
    + [("{{I}}.npy", "{I}.npy")],
)
def test_other_braces_are_text(convert, stack, name, written):
    array, path = stack(3, 4, 5)
    (convert.folder / "{Z}").mkdir()
    convert.to_file(name, path)
    assert_array_equal(np.load(convert.folder / written), array)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("slices/", "slices/slice_{I:05}.tif'"),
        ("slices/ --format npy --order YIX", "slices/slice_{Y:05}.npy'"),
        (".", "is a folder"),
        ("sl_%04d.tif", "sl_{I:04}.tif'"),
        ("sl_{:03d}.tif", "sl_{I:03}.tif'"),
        ("{well}_{series}.ome.tif", "write {series} for one output for each well"),
        ("sl_{z}.tif", "sl_{Z}.tif'"),
        ("sl_{Z}.tif", "--rename I=Z if each frame is one"),
        ("sl_{I:.2f}.tif", "is no field"),
        ("{Y}{X}.npy", "one name twice"),
        ("new/../{I}.npy", "'..'"),
        ("{I}.npz --pack csr", "not cut along axes"),
        ("{X}.raw --row-align 64", "--row-align pads the axis X"),
        ("{Y}.tif --format imagej", "need the axes Y and X"),
    ],
)
def test_misleading_names_are_refused(convert, stack, arguments, message):
    _, path = stack(3, 12, 13)
    name, *flags = arguments.split()
    done = convert.run(path, "-o", f"{convert.folder}/{name}", *flags, check=False)
    assert (done.returncode, os.listdir(convert.folder)) == (2, [])
    assert message in done.stderr


@pytest.mark.parametrize("ending", [".npy", ".ome.zarr"])
@pytest.mark.parametrize("name", ["z{Z}", "z{Z}/t{T}", "t{T}/c{C}z{Z}"])
def test_an_absent_axis_has_one_index(convert_on_each_route, stack, name, ending):
    convert, (array, path) = convert_on_each_route, stack(3, 12, 13)
    convert.to_file(name + ending, path, "--rename", "I=T")
    assert "{Z} in -o is always 0" in convert.report["warnings"][-1]
    for index in range(3) if "{T}" in name else [slice(None)]:
        output = convert.folder / (name.format(T=index, Z=0, C=0) + ending)
        found = np.load(output) if ending == ".npy" else zarr.open(output / "0")[...]
        assert_array_equal(found, array[index])


def test_batch_takes_no_template(tmp_path):
    tifffile.imwrite(tmp_path / "a{I}.tif", np.ones((2, 5, 6), np.uint8))
    done = run("batch", tmp_path, "-o", tmp_path / "out_{I}", check=False)
    assert done.returncode == 2
    assert "is for convert" in done.stderr
    run("batch", tmp_path, "-o", tmp_path / "out{A}")
    assert np.load(tmp_path / "out{A}/a{I}.npy").shape == (2, 5, 6)


@pytest.mark.parametrize("name", ["s{series:02}.npy", "{series}/z{Z}.ome.tif"])
def test_series(convert_on_each_route, series, name):
    arrays, path = series
    flags = ["--compression", "lzw"] * name.endswith(".tif")
    convert = convert_on_each_route
    for folder, chosen, numbers in ("all", [], [0, 1, 2]), ("one", ["--series", 1], [1]):
        convert.to_file(f"{folder}/{name}", path, *chosen, *flags)
        assert len(os.listdir(convert.folder / folder)) == len(numbers)
        for number in numbers:
            for z, plane in enumerate(arrays[number]):
                written = read(convert.folder / folder / name.format(series=number, Z=z))
                assert_array_equal(written if "{Z}" in name else written[z], plane, strict=True)
    assert "needs {series}" in convert.refusal(path, "--series", "all", name="{Z}.npy", status=2)


@pytest.mark.parametrize("memory", ["1G", "2M"])
def test_pyramids_and_windows(convert_on_each_route, tmp_path, rng, memory):
    array = rng.integers(0, 100, (2, 2, 301, 530), np.uint16) + np.uint16([[[0]], [[1000]]])
    tifffile.imwrite(tmp_path / "a.tif", array, photometric="minisblack", metadata={"axes": "TCYX"})
    convert = convert_on_each_route
    whole = zarr.open(convert.to_file("whole.ome.zarr", tmp_path / "a.tif"), mode="r")
    convert.to_file("{C}_{T}.ome.zarr", tmp_path / "a.tif", "--memory", memory)
    for t, c in np.ndindex(2, 2):
        part = zarr.open(convert.folder / f"{c}_{t}.ome.zarr", mode="r")
        for level in "012":
            assert_array_equal(part[level], whole[level][t, c])
        (channel,) = part.attrs["ome"]["omero"]["channels"]
        assert channel["window"] == whole.attrs["ome"]["omero"]["channels"][c]["window"]
