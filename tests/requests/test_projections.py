"""`--project` and `--bin-mode max|min`, where random requests do not reach."""

import json

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from support import projections
from support.programs import run

FLOAT32 = np.dtype(np.float32)


@pytest.fixture
def stack(rng):
    return rng.integers(0, 65536, (3, 5, 2, 40, 70), np.uint16)


@pytest.fixture
def ome(stack, tmp_path):
    sizes = {"PhysicalSizeZ": 2.0, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    metadata = {"axes": "TZCYX", "Channel": {"Name": ["DAPI", "GFP"]}} | sizes
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata=metadata, compression="lzw")
    return tmp_path / "a.ome.tif"


def saved(folder, array):
    np.save(folder / "in.npy", array)
    return folder / "in.npy"


@pytest.mark.parametrize("mode", projections.MODES)
def test_each_mode_along_each_axis(convert_on_each_device, ome, stack, mode):
    for at, axis in enumerate("TZCYX"):
        actual = convert_on_each_device(ome, "--project", f"{axis}={mode}")
        assert actual.dtype == (stack.dtype if mode in projections.EXTREMES else FLOAT32)
        assert_allclose(actual, getattr(np, mode)(stack, at), rtol=2e-7)
        assert convert_on_each_device.report["axes"] == "TZCYX".replace(axis, "")


def test_they_apply_after_bins_in_the_order_written(convert_on_each_route, ome, stack):
    flags = [ome, "--bin", "Z=2,X=2", "--bin-mode", "min", "--scale", "0.5", "--project"]
    binned = stack[:, :4].reshape(3, 2, 2, 2, 40, 35, 2).min((2, 6))
    assert_allclose(convert_on_each_route(*flags, "Z=max,T=mean"), binned.max(1).mean(0) / 2, 2e-7)
    assert_allclose(convert_on_each_route(*flags, "T=mean,Z=max"), binned.mean(0).max(0) / 2, 2e-7)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_extremes_keep_every_bit_of_64(convert_on_each_device, rng, tmp_path, dtype):
    array = np.iinfo(dtype).max - rng.integers(0, 100, (9, 6, 50), dtype)
    array[:4] = np.iinfo(dtype).min + rng.integers(0, 100, (4, 6, 50), dtype)
    path = saved(tmp_path, array)
    assert_array_equal(
        convert_on_each_device(path, "--project", "I=max"), array.max(0), strict=True
    )
    binned = convert_on_each_device(path, "--bin", "I=3", "--bin-mode", "min", "--project", "X=max")
    assert_array_equal(binned, array.reshape(3, 3, 6, 50).min(1).max(2), strict=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_and_infinity_spread_as_in_numpy(convert, tmp_path, dtype):
    columns = [[1, -np.nan, 2, 3], [np.inf, 1, 2, 3], [-np.inf, np.inf, 0, 0], [-2, -1, -4, -3]]
    array = np.array(columns, dtype).T
    for mode in projections.MODES:
        actual = convert(saved(tmp_path, array), "--project", f"Y={mode}")
        assert_allclose(actual, getattr(np, mode)(array.astype(float), 0), rtol=1e-7)


@pytest.mark.parametrize("mode", projections.MODES)
def test_threads_and_memory_change_no_bit(convert_on_each_device, rng, tmp_path, mode):
    # A small spread on a large mean, which sums of plain squares would lose.
    frames = 1e9 + rng.standard_normal((300, 24, 100))
    tifffile.imwrite(tmp_path / "a.tif", frames, compression="zlib", metadata=None)
    flags = [tmp_path / "a.tif", "--project", f"I={mode}", "--spill-dir", tmp_path]
    roomy = convert_on_each_device(*flags)
    assert_allclose(roomy, getattr(np, mode)(frames, 0), rtol=1e-6)
    for threads, memory in [(1, "300K"), (3, "2M")]:
        tight = convert_on_each_device(*flags, "--threads", threads, "--memory", memory)
        assert_array_equal(tight, roomy, strict=True)
        report = convert_on_each_device.report
        # The blocks that the fake device declines are read again.
        assert report["bytes_read"] < 1.5 * (tmp_path / "a.tif").stat().st_size
        assert (report["scratch_bytes"] > 0) == (mode == "median")


def test_the_mean_of_equal_frames_is_that_frame(convert_on_each_device, tmp_path):
    bright = np.arange(60000, 60600, dtype=np.uint16).reshape(20, 30)
    no_data = np.full((20, 30), np.finfo(np.float32).min)
    for frame in bright, no_data:
        path = saved(tmp_path, np.repeat(frame[None], 1001, 0))
        assert_array_equal(convert_on_each_device(path, "--project", "I=mean"), frame)


def test_a_median_of_very_many_values(convert, rng, tmp_path):
    array = rng.standard_normal((3, 40_000), np.float32)
    path = saved(tmp_path, array)
    assert_array_equal(convert(path, "--project", "X=median"), np.median(array, 1), strict=True)
    assert "needs --memory" in convert.refusal(path, "--project", "X=median", "--memory", "100K")


def test_metadata_follows(convert, ome):
    convert(ome, "--bin", "X=2", "--project", "Z=max")
    sizes = {axis: each["size"] for axis, each in convert.report["pixel_sizes"].items()}
    assert sizes == {"Y": 0.5, "X": 0.5}
    assert [each["name"] for each in convert.report["channels"]] == ["DAPI", "GFP"]

    # A projected axis that --order keeps is one entry, in the middle of what it covers.
    kept = convert(ome, "--select", "Z=1:", "--project", "Z=max,C=sum", "--order", "TZCYX")
    assert kept.shape == (3, 1, 1, 40, 70)
    assert (convert.report["pixel_sizes"]["Z"]["size"], convert.report["origins"]["Z"]) == (8, 5)
    assert [each["name"] for each in convert.report["channels"]] == ["DAPI+GFP"]


def test_every_format_takes_a_projection(convert_on_each_device, ome, stack):
    convert, flags, expected = convert_on_each_device, [ome, "--project", "Z=max"], stack.max(1)
    assert_array_equal(tifffile.imread(convert.to_file("a.ome.tif", *flags)), expected, strict=True)
    with h5py.File(convert.to_file("a.h5", *flags, "--compression", "deflate")) as file:
        assert_array_equal(file["data"], expected)
    levels = zarr.open_group(convert.to_file("a.ome.zarr", *flags, "--levels", "2"))
    assert_array_equal(levels["0"], expected)
    assert_array_equal(levels["1"], np.rint(expected.reshape(3, 2, 20, 2, 35, 2).mean((3, 5))))
    convert.run(*flags, "-o", convert.folder / "t{T}.npy")
    assert_array_equal([np.load(convert.folder / f"t{at}.npy") for at in range(3)], expected)


def test_each_series_is_projected(convert, rng, tmp_path):
    images = [rng.integers(0, 999, (depth, 8, 9), np.uint16) for depth in (5, 7)]
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as tiff:
        for image in images:
            tiff.write(image, metadata={"axes": "ZYX"})
    flags = [tmp_path / "two.ome.tif", "--project", "Z=max"]
    store = zarr.open_group(convert.to_file("a.ome.zarr", *flags, "--series", "all"))
    for at, image in enumerate(images):
        assert_array_equal(np.squeeze(store[f"{at}/0"]), image.max(0))
    assert "needs --series N" in convert.refusal(*flags, "--pack", "padded", status=2)


def test_packed_items_are_projected(convert_on_each_device, ome, stack):
    padded = convert_on_each_device(ome, "--project", "Z=min,X=std", "--pack", "padded")
    assert_allclose(padded, stack.min(1).std(3).reshape(6, 40), rtol=2e-7)


def test_an_axis_of_the_names_implies_auto(convert, stack, tmp_path):
    (tmp_path / "scan").mkdir()
    for t, z in np.ndindex(3, 5):
        tifffile.imwrite(tmp_path / f"scan/img_t{t}_z{z}.tif", stack[t, z, 0])
    assert_array_equal(convert(tmp_path / "scan", "--project", "Z=max"), stack[:, :, 0].max(1))
    assert any("--axes auto" in line for line in convert.report["warnings"])


def test_an_absent_axis_warns(convert, stack, tmp_path):
    assert_array_equal(convert(saved(tmp_path, stack[0, 0]), "--project", "Z=max"), stack[0, 0])
    assert "--project Z combines nothing" in convert.report["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--project Z=max,Z=min", "names axis Z twice"),
        ("--project Q=max", "unknown axis Q"),
        ("--select Y=3 --project Y=max", "single index drops"),
        ("--project X=max --order TZCYX", "--project drops"),
    ],
)
def test_refusals(convert, ome, flags, cause):
    assert cause in convert.refusal(ome, *flags.split(), status=2)


def test_a_preview_shows_the_projection(ome, tmp_path):
    done = run("preview", ome, "--project", "Z=max,T=mean", "-o", tmp_path / "a.png", "--json")
    assert json.loads(done.stdout)["frames"] == ["C=0", "C=1"]
