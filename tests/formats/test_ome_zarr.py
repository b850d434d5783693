import json

import numpy as np
import pytest
import tensorstore
import tifffile
import zarr
from ome_zarr_models import v04, v05
from support.oracle import pyramid_of
from support.programs import run
from support.readers import assert_holds

TYPES = [
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "uint64",
    "int64",
    "float16",
    "float32",
    "float64",
]


def ome_of(path):
    attributes = zarr.open_group(path, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


def levels_of(path):
    group = zarr.open_group(path, mode="r")
    return [group[level["path"]] for level in ome_of(path)["multiscales"][0]["datasets"]]


def assert_pyramid(path, array, count, **options):
    levels = levels_of(path)
    assert len(levels) == count
    for level, expected in zip(levels, pyramid_of(array, count, **options), strict=True):
        np.testing.assert_array_equal(level[...], expected, strict=True)


def windows_of(path):
    return [channel["window"] for channel in ome_of(path)["omero"]["channels"]]


def test_order_scales_and_translations(convert_on_each_route, hyperstack):
    array, path = hyperstack
    output = convert_on_each_route.to_file("a.ome.zarr", path, "--select", "Z=::2", "--levels", 3)
    assert_pyramid(output, array[:, ::2].transpose(0, 2, 1, 3, 4), 3)
    image = ome_of(output)["multiscales"][0]
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    time = {"name": "t", "type": "time", "unit": "second"}
    assert image["axes"] == [time, {"name": "c", "type": "channel"}, *space]
    assert image["datasets"][2]["coordinateTransformations"] == [
        {"type": "scale", "scale": [2, 1, 3, 1, 2]},
        {"type": "translation", "translation": [0, 0, 0, 0.375, 0.75]},
    ]
    assert zarr.open_array(output / "0").metadata.dimension_names == tuple("tczyx")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("codec", ["blosc", "blosc-lz4", "zstd", "deflate", "none"])
def test_other_readers_open_it(convert, hyperstack, version, codec):
    array, path = hyperstack
    flags = ["--zarr-version", version, "--compression", codec, "--levels", 2]
    output = convert.to_file("a.ome.zarr", path, *flags, "--chunks", "Y=4,X=8")
    (v04 if version == 2 else v05).Image.from_zarr(zarr.open_group(output, mode="r"))
    assert zarr.open_group(output, mode="r").metadata.zarr_format == version
    assert_pyramid(output, array.swapaxes(1, 2), 2)
    spec = {"driver": "zarr" if version == 2 else "zarr3", "kvstore": f"file://{output}/0"}
    np.testing.assert_array_equal(tensorstore.open(spec).result(), array.swapaxes(1, 2))


@pytest.mark.parametrize("dtype", TYPES)
def test_means_are_exact_in_every_type(convert_on_each_device, stack, dtype):
    array, path = stack(5, 23, 37, dtype=dtype, axes="ZYX")
    output = convert_on_each_device.to_file("a.ome.zarr", path, "--levels=7", "--level-axes=ZYX")
    assert_pyramid(output, array, 7, axes=3)


@pytest.mark.parametrize("seed", range(24))
def test_random_pyramids_on_tiny_budgets(convert_on_each_route, stack, seed):
    rng = np.random.default_rng(seed)
    shape = [int(rng.integers(2, most)) for most in (4, 20, 150, 150)]
    array, path = stack(*shape, dtype=rng.choice(["uint8", "int16", "float32"]), axes="CZYX")
    count, axes, nearest = int(rng.integers(1, 7)), int(rng.integers(2, 4)), rng.random() < 0.3
    flags = ["--levels", count, "--level-axes", "ZYX"[-axes:], "--threads", rng.integers(1, 5)]
    flags += ["--memory", rng.choice(["400K", "1M", "1G"]), "--zarr-version", rng.integers(2, 4)]
    flags += ["--level-mode", "nearest"] * nearest
    if rng.random() < 0.6:
        flags += ["--chunks", ",".join(str(rng.integers(2, most)) for most in (3, 5, 40, 40))]
    if rng.random() < 0.4:
        flags += ["--select", "Z=::-1,X=1:"]
        array = array[:, ::-1, :, 1:]
    output = convert_on_each_route.to_file("a.ome.zarr", path, *flags)
    assert_pyramid(output, array, count, axes=axes, nearest=nearest)


def test_a_pyramid_of_binned_frames(convert_on_each_device, stack):
    array, path = stack(64, 45, 70, dtype="uint8", axes="ZYX")
    flags = ["--bin", "Z=32", "--bin-mode", "sum", "--dtype", "uint16", "--memory", "200K"]
    output = convert_on_each_device.to_file("a.ome.zarr", path, *flags, "--levels", 4)
    assert_pyramid(output, array.reshape(2, 32, 45, 70).sum(1, dtype=np.uint16), 4)


@pytest.mark.parametrize(("memory", "passes"), [("1G", 1), ("3M", 2)])
def test_each_strip_is_read_once(convert_on_each_device, tmp_path, rng, memory, passes):
    array = rng.poisson(100, (3, 1030, 1100)).astype(np.uint16)
    path = tmp_path / "in.tif"
    tifffile.imwrite(path, array, photometric="minisblack", compression="lzw", rowsperstrip=16)
    output = convert_on_each_device.to_file("a.ome.zarr", path, "--memory", memory, "--threads", 2)
    assert_pyramid(output, array, 4)
    report = convert_on_each_device.report
    assert len(report["passes"]) >= passes and report["passes"][0]["input"] == "stack"
    assert (len(report["passes"]) == 1) == (passes == 1)
    if report["backend"] != "fake":  # That one declines blocks, which are then read again.
        assert report["bytes_read"] <= path.stat().st_size


def test_the_device_counts_halves_and_encodes(stack, tmp_path):
    _, path = stack(2, 300, 300, axes="ZYX")
    flags = ["-o", tmp_path / "a.ome.zarr", "--backend", "cuda", "--json"]
    report = json.loads(run("convert", path, *flags, program="restride-fake-gpu").stdout)
    assert report["passes"][0]["stages"][2:] == [
        f"{stage} on fake" for stage in ("count", "halve", "encode blosc")
    ]


@pytest.mark.parametrize(
    ("flags", "chunks"),
    [
        ("", [(1, 512, 512), (1, 512, 512), (1, 258, 375), (1, 129, 188)]),
        ("--level-axes ZYX", [(64, 64, 64), (35, 64, 64), (18, 64, 64), (9, 64, 64)]),
        ("--order XYZ", [(64, 64, 64)] * 4),
        ("--select Y=:256,X=:256", [(1, 256, 256)]),
    ],
)
def test_default_chunks_and_levels(convert, tmp_path, flags, chunks):
    path = tmp_path / "in.npy"
    np.lib.format.open_memmap(path, "w+", np.uint16, (70, 1030, 1500))
    output = convert.to_file("a.ome.zarr", path, "--rename", "I=Z", *flags.split())
    assert [level.chunks for level in levels_of(output)] == chunks


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "int32", "float32"])
def test_windows_are_percentiles(convert_on_each_route, tmp_path, rng, dtype):
    array = rng.normal([[[40]], [[90]]], 9, (3, 2, 70, 90))
    array = (array * (1 if dtype == "uint8" else [[[-20]], [[20]]])).astype(dtype)
    if array.dtype.kind == "f":
        array[0, 0, 0, :3] = np.nan, np.inf, -np.inf
    path = tmp_path / "in.tif"
    tifffile.imwrite(path, array, photometric="minisblack", metadata={"axes": "TCYX"})
    output = convert_on_each_route.to_file("a.ome.zarr", path, "--memory", "200K")
    for window, values in zip(windows_of(output), array.swapaxes(0, 1), strict=True):
        expected = np.percentile(values[np.isfinite(values)].astype(float), [0, 0.1, 99.9, 100])
        found = [window[key] for key in ("min", "start", "end", "max")]
        np.testing.assert_allclose(found, expected, rtol=1e-9 if array.itemsize <= 2 else 2**-7)


@pytest.mark.parametrize(("bright", "end"), [(7, 8), (500, 500)])
def test_a_window_always_has_a_width(convert, tmp_path, bright, end):
    array = np.full((100, 100), 7, np.uint16)
    array[0, 0] = bright
    tifffile.imwrite(tmp_path / "in.tif", array)
    [window] = windows_of(convert.to_file("a.ome.zarr", tmp_path / "in.tif"))
    assert (window["start"], window["end"]) == (7, end)


def test_very_many_channels_share_a_window(convert, stack):
    array, path = stack(129, 5, 6, axes="CYX")
    windows = windows_of(convert.to_file("a.ome.zarr", path))
    assert windows == [windows[0]] * 129
    assert windows[0]["end"] == pytest.approx(np.percentile(array, 99.9))


def test_samples_and_unlabelled_axes_move(convert, stack):
    array, path = stack(2, 5, 6, 3, axes="ZYXS")
    output = convert.to_file("a.ome.zarr", path)
    assert_holds(output, array.transpose(3, 0, 1, 2))
    colors = [channel["color"] for channel in ome_of(output)["omero"]["channels"]]
    assert colors == ["FF0000", "00FF00", "0000FF"]
    array, path = stack(6, 5, 7)
    output = convert.to_file("a.ome.zarr", path, "--axes", "Z=2,I")
    assert_holds(output, array.reshape(2, 3, 5, 7).swapaxes(0, 1))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--axes I,C=2", "name the frames' axes as in --axes"),
        ("--order YIX", "use --order IYX"),
        ("--select X=0", "two or three of the axes Z, Y and X"),
        ("--level-axes ZYX", "--rename I=Z"),
    ],
)
def test_it_says_how_to_fit(convert_on_each_route, stack, flags, message):
    _, path = stack(6, 5, 7)
    assert message in convert_on_each_route.refusal(
        path, *flags.split(), name="a.ome.zarr", status=2
    )


def test_only_ome_zarr_has_levels(convert, stack):
    _, path = stack(6, 5, 7)
    assert "only with ome.zarr" in convert.refusal(path, "--levels", 2, name="a.zarr", status=2)
