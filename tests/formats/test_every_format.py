"""What holds for all of MAT, HDF5, TIFF and Zarr."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from support.programs import run
from support.readers import assert_holds

VARIANTS = [
    "out.mat",
    "out.mat --mat-version 7.3",
    "out.h5",
    "out.tif",
    "out.tif --compression lzw",
    "out.tif --compression deflate",
    "out.tif --compression zstd",
    "out.zarr",
    "out.zarr --chunks I=2,Y=50,X=64",
    "out.ome.zarr --compression deflate",
    "out.h5 --compression deflate",
    "out.h5 --compression blosc --chunks I=2,Y=50,X=64",
    "out.h5 --compression blosc-lz4",
    "out.h5 --chunks Y=100",
]
DTYPES = [f"{kind}int{bits}" for kind in ("u", "") for bits in (8, 16, 32, 64)]
DTYPES += ["float16", "float32", "float64"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_route_gives_the_array_within_any_budget(convert_on_each_route, stack, variant):
    array, path = stack(5, 301, 413)
    name, *flags = variant.split()
    expected = array.transpose(1, 2, 0) if name == "out.mat" else array
    for budget in ([], ["--memory", "400K"]):
        assert_holds(convert_on_each_route.to_file(name, path, *flags, *budget), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(convert, stack, dtype):
    array, path = stack(3, 7, 9, dtype=dtype)
    for name, *flags in map(str.split, VARIANTS):
        if name == "out.mat" and dtype == "float16":
            assert "use --dtype float32" in convert.refusal(
                path, *flags, name=name + ".mat", status=2
            )
        else:
            assert_holds(convert.to_file(name, path, "--order", "IYX", *flags), array)


@pytest.mark.parametrize("variant", [*VARIANTS[:5], "out.zarr", "out.h5 --compression deflate"])
def test_vectors_and_scalars(convert_on_each_route, stack, variant):
    array, path = stack(3, 7, 9)
    name, *flags = variant.split()
    for select, expected in ("Y=2,X=4", array[:, 2, 4]), ("I=1,Y=2,X=4", array[1, 2, 4, ...]):
        output = convert_on_each_route.to_file(name, path, "--select", select, *flags)
        assert_holds(output, expected.reshape(-1, 1) if name == "out.mat" else expected)


@pytest.mark.parametrize(
    "variant", ["out.h5", "out.tif --compression lzw", "out.zarr --chunks 2,3,4"]
)
def test_padded_items(convert_on_each_route, stack, variant):
    array, path = stack(7, 9)
    name, *flags = variant.split()
    regions = ["--region", "Y=0:4,X=1:9", "--region", "Y=2:7,X=0:3"]
    expected = np.full((2, 5, 8), 7, np.uint16)
    expected[0, :4], expected[1, :, :3] = array[:4, 1:], array[2:, :3]
    flags += ["--pack", "padded", "--fill", 7, *regions]
    assert_holds(convert_on_each_route.to_file(name, path, *flags), expected)


@pytest.mark.parametrize(
    "variant", ["mat --mat-version 7.3", "h5", "tif --compression zstd", "zarr"]
)
def test_batch_writes_many_at_once(convert_on_each_route, tmp_path, rng, variant):
    arrays = rng.integers(0, 999, (12, 20, 30), np.uint16)
    for number, array in enumerate(arrays):
        tifffile.imwrite(tmp_path / f"{number}.tif", array)
    extension, *flags = variant.split()
    folder = convert_on_each_route.folder
    flags += ["--jobs", 6, *convert_on_each_route.route_flags]
    run("batch", tmp_path, "-o", folder, "--format", extension, *flags)
    for number, array in enumerate(arrays):
        assert_holds(folder / f"{number}.{extension}", array)


@pytest.mark.parametrize("variant", [*VARIANTS[:5], "out.zarr", "out.h5 --compression deflate"])
def test_failed_write_keeps_the_old_output(convert_on_each_route, stack, variant):
    array, path = stack(6, 200, 300)
    name, *flags = variant.split()
    flags += ["--order", "IYX"]
    output = convert_on_each_route.to_file(name, path, "--select", "I=:2", *flags)
    done = run(
        *["convert", path, "-o", output, "--overwrite", *flags, *convert_on_each_route.route_flags],
        check=False,
        limit="--fsize=300000",
    )
    assert done.returncode == 1
    assert f"cannot write {output}: File too large" in done.stderr
    assert list(output.parent.iterdir()) == [output]
    assert_holds(output, array[:2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.mat --pack ragged", "only with npz"),
        ("a.zarr --pack csr", "only with npz"),
        ("a.tif --row-align 64", "only with raw"),
        ("a.mat --layout c", "always column-major"),
        ("a.h5 --layout f", "always row-major"),
        ("a.tif --layout f", "always row-major"),
        ("a.zarr --layout f", "always row-major"),
        ("a.mat --compression zstd", "only with h5, tif, "),
        ("a.h5 --compression zstd", "HDF5 output has no zstd"),
        ("a.tif --compression blosc", "TIFF has no blosc"),
        ("a.zarr --compression lzw", "Zarr has no LZW"),
        ("a.tif --compression lzw --compression-level 3", "needs --compression deflate or zstd"),
        ("a.tif --compression deflate --compression-level 10", "from 1 to 9"),
        ("a.zarr --compression-level 23", "from 1 to 22"),
        ("a.tif --chunks 1,8,8", "only with h5, zarr, ome.zarr"),
        ("a.h5 --name exchange/", "is a group"),
        ("a.mat --name 2theta", "no MATLAB variable name"),
        ("a.mat --name a-b", "no MATLAB variable name"),
        ("a.mat --name end", "no MATLAB variable name"),
        ("a.mat --name " + "a" * 64, "no MATLAB variable name"),
    ],
)
def test_options_are_refused_before_the_input_is_opened(convert, arguments, message):
    name, *flags = arguments.split()
    assert message in convert.refusal("missing.tif", *flags, name=name, status=2)


def test_units_stay_text(convert, tmp_path):
    unit = 'é"}, \\'
    path = tmp_path / "odd.tif"
    tifffile.imwrite(
        path,
        np.ones((4, 5), np.uint8),
        description=f"ImageJ=1.11a\nunit={unit}".encode() + b"\xff\x1bm\n",
        resolution=(2, 2),
        resolutionunit="none",
        metadata=None,
    )
    expected = {"size": 0.5, "unit": unit + "\ufffd\\x1bm"}
    metadata = json.loads((convert.to_file("a.zarr", path) / "zarr.json").read_text())
    assert metadata["attributes"]["pixel_sizes"]["X"] == expected
    written = convert.to_file("a.tif", path)
    with tifffile.TiffFile(written) as file:
        assert file.shaped_metadata[0]["restride"]["pixel_sizes"]["X"] == expected
    assert json.loads(run("info", written, "--json").stdout)["pixel_sizes"]["X"] == expected


@pytest.mark.parametrize("name", ["out.tif", "out.h5"])
def test_large_blocks_are_mapped_into_a_tmpfs(convert_on_each_route, stack, name):
    array, path = stack(5, 1100, 1201)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        output = Path(folder) / name
        flags = ["--compression", "deflate", "--compression-level", "fast", "--threads", 3]
        convert_on_each_route.run(path, "-o", output, *flags)
        assert_holds(output, array)
