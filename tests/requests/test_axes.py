"""Renamed axes, an implied `--axes auto`, absent planes and remainders."""

import json

import numpy as np
import pytest
import restride
import tifffile
from numpy.testing import assert_array_equal
from support.programs import run


def warned(convert, text):
    return any(text in warning for warning in convert.report["warnings"])


def save_grid(folder, planes, without=(), **options):
    """Saves TZCYX planes as one file each, with C slower than Z in the names."""
    folder.mkdir()
    for t, z, c in np.ndindex(planes.shape[:3]):
        if (t, z, c) not in without:
            tifffile.imwrite(folder / f"img_t{t}_c{c}_z{z}.tif", planes[t, z, c], **options)
    return folder


@pytest.fixture
def planes(rng):
    return rng.integers(100, 4096, (4, 3, 2, 9, 14), np.uint16)


@pytest.fixture
def grid(tmp_path, planes):
    return save_grid(tmp_path / "grid", planes)


@pytest.fixture
def pages(tmp_path, rng):
    frames = rng.integers(0, 4096, (23, 9, 14), np.uint16)
    tifffile.imwrite(tmp_path / "pages.tif", frames, photometric="minisblack", metadata=None)
    return tmp_path / "pages.tif", frames


def test_a_rename_comes_before_the_selection(convert_on_each_route, pages):
    convert, (path, frames) = convert_on_each_route, pages
    result = convert(path, "--rename", "I=Z", "--select", "Z=2:9:3", "--order", "YZX")
    assert_array_equal(result, frames[2:9:3].swapaxes(0, 1))
    assert convert.report["axes"] == "YZX"


def test_renames_apply_at_once_and_after_axes(convert, pages):
    path, frames = pages
    flags = ["--axes", "T,Z=5", "--missing", "drop", "--rename", "T=Z,Z=T", "--select", "T=1"]
    assert_array_equal(convert(path, *flags), frames[1:20:5])
    assert convert.report["axes"] == "ZYX"


def test_renamed_samples_stay_in_their_frame_and_keep_their_dark(convert, tmp_path, rng):
    rgb, dark = (rng.integers(0, 255, (n, 9, 14, 3), np.uint8) for n in (5, 2))
    for name, array in (("rgb.tif", rgb), ("dark.tif", dark)):
        tifffile.imwrite(tmp_path / name, array, photometric="rgb", metadata=None)
    flags = [tmp_path / "rgb.tif", "--rename", "S=C", "--dark", tmp_path / "dark.tif"]
    expected = rgb - dark.mean(0, dtype=np.float32)
    assert_array_equal(convert(*flags, "--select", "C=1:"), expected[..., 1:])
    with np.load(convert.to_file("a.npz", *flags, "--pack", "ragged")) as items:
        assert items["shapes"].tolist() == [[9, 14, 3]] * 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rename T=Z", "unknown axis T"),
        ("--rename I=Y", "two axes the name Y"),
        ("--rename I=Z,I=T", "names axis I twice"),
        ("--rename I", "OLD=NEW"),
        ("--rename Y=X,X=Y --dark {}", "cannot move"),
        ("--axes T,Z=5", "--missing drop would keep 4 along T"),
        ("--axes T,Z=5 --missing fill", "--missing drop would keep 4 along T"),
        ("--axes T=2,Z --missing drop", "does not divide"),
        ("--axes T=2,Z=5 --missing drop", "does not equal"),
        ("--axes T,Z=24 --missing drop", "does not divide"),
        ("--missing drop --fill 3", "--missing fill"),
    ],
)
def test_refusals(convert, pages, flags, message):
    assert message in convert.refusal(pages[0], *flags.format(pages[0]).split(), status=2)


@pytest.mark.parametrize("axes", ["T,Z=5", "T=4,Z=5", "T=100,Z=5"])
def test_drop_serves_a_remainder_and_an_early_stop(convert_on_each_route, pages, axes):
    convert, (path, frames) = convert_on_each_route, pages
    result = convert(path, "--axes", axes, "--missing", "drop", "--select", "T=::-1")
    assert_array_equal(result, frames[:20].reshape(4, 5, 9, 14)[::-1])
    assert warned(convert, "drops the last 3 of 23 frames")


def test_a_selection_implies_auto(convert_on_each_route, grid, planes):
    convert = convert_on_each_route
    assert_array_equal(convert(grid, "--select", "C=1"), planes[:, :, 1])
    assert sum("--axes auto" in warning for warning in convert.report["warnings"]) == 1
    binned = convert(grid, "--bin", "Z=3", "--bin-mode", "sum")
    assert_array_equal(binned, planes.sum(1, keepdims=True))
    assert_array_equal(convert(grid, "--rename", "C=Q", "--select", "Q=0"), planes[:, :, 0])


def test_naming_the_pages_keeps_the_released_array(convert_on_each_route, grid, planes):
    convert, stored = convert_on_each_route, planes.swapaxes(1, 2).reshape(-1, 9, 14)
    assert_array_equal(convert(grid, "--select", "I=:4,C=0"), stored[:4])
    assert warned(convert, "--axes auto")
    assert_array_equal(convert(grid, "--rename", "I=Z", "--select", "Z=:4"), stored[:4])
    assert convert.report["warnings"] == []


def test_a_dark_is_read_with_the_implied_auto(convert_on_each_route, grid, planes, tmp_path):
    darks = save_grid(tmp_path / "darks", planes[:2, :1] // 16)
    result = convert_on_each_route(grid, "--select", "C=1", "--dark", darks)
    assert_array_equal(result, planes[:, :, 1] - (planes[:2, 0, 1] // 16).mean(0, dtype="f4"))


def test_a_preview_keeps_the_implied_auto(convert_on_each_route, grid, tmp_path):
    flags = ["--select", "C=1", "-o", tmp_path / "a.png", "--json"]
    report = json.loads(run("preview", grid, *flags, *convert_on_each_route.route_flags).stdout)
    assert report["frames"] == [f"T={t} Z={z}" for t in range(4) for z in range(3)]


def test_a_batch_implies_auto_stack_by_stack(grid, planes, tmp_path):
    plain = tmp_path / "plain"
    plain.mkdir()
    for number in range(3):
        tifffile.imwrite(plain / f"p{number}.tif", planes[number, 0, 0])
    run("batch", grid, plain, "--per-folder", "--select", "C=0", "-o", tmp_path / "out")
    assert_array_equal(np.load(tmp_path / "out/grid.npy"), planes[:, :, 0])
    assert_array_equal(np.load(tmp_path / "out/plain.npy"), planes[:3, 0, 0])


@pytest.mark.parametrize(
    ("axes", "conflict"),
    [("T,C=2,Z=3", None), ("T,Z=3,C=2", "a step along Z as 2 frames"), ("T,C=3", "makes T 8 long")],
)
def test_sizes_that_contradict_the_names(convert, grid, axes, conflict):
    convert(grid, "--axes", axes)
    assert warned(convert, conflict) if conflict else convert.report["warnings"] == []


def test_sizes_that_contradict_a_header(convert, tmp_path, planes):
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "TZCYX"})
    convert(tmp_path / "a.tif", "--axes", "T,C=2,Z=3")
    assert warned(convert, "TZCYX (4 x 3 x 2 x 9 x 14)")
    convert(tmp_path / "a.tif", "--axes", "I,C=2")
    assert convert.report["warnings"] == []


@pytest.fixture(params=[None, "lzw"])
def holed(request, tmp_path, planes):
    return save_grid(tmp_path / "holed", planes, [(2, 1, 1)], compression=request.param)


def test_only_reading_an_absent_plane_is_an_error(convert_on_each_route, holed, planes):
    convert, flags = convert_on_each_route, [holed, "--axes", "auto"]
    for extra in ([], ["--dry-run"], ["--select", "Z=1", "--pack", "padded"]):
        message = convert.refusal(*flags, *extra)
        assert "T=2, Z=1, C=1" in message and "--missing" in message
    assert_array_equal(convert(*flags, "--select", "Z=::2"), planes[:, ::2])
    assert_array_equal(convert(*flags, "--missing", "drop"), planes[:2])


@pytest.mark.parametrize("flags", ["", "--order XYCZT --memory 96K", "--pack padded"])
def test_absent_planes_are_filled(convert_on_each_device, holed, planes, flags):
    planes[2, 1, 1] = 513
    filling = ["--axes", "auto", "--missing", "fill", "--fill", 513, "--select", "X=1::2"]
    result = convert_on_each_device(holed, *filling, *flags.split())
    expected = planes[..., 1::2]
    assert_array_equal(result, expected.T if "order" in flags else expected.reshape(result.shape))
    assert warned(convert_on_each_device, "--missing fill")


def test_a_fill_is_a_value_of_the_stack(convert, holed):
    flags = [holed, "--axes", "auto", "--missing", "fill"]
    assert "not a uint16 value" in convert.refusal(*flags, "--fill", "nan", status=2)


def test_a_dark_with_an_absent_plane_is_refused(convert, grid, holed):
    flags = [grid, "--axes", "auto", "--missing", "fill", "--dark", holed]
    assert "a dark or flat must be whole" in convert.refusal(*flags)


@pytest.mark.filterwarnings("ignore::restride.Warning")
def test_python_reads_and_indexes_alike(daemon, grid, holed, planes):
    with restride.connect(daemon.address) as client:
        assert_array_equal(client.read(grid, select={"C": 1}), planes[:, :, 1])
        assert_array_equal(client.convert(grid, select={"C": 1}), planes[:, :, 1])
        assert client.info(grid)["auto"] == {
            "axes": "TZCYX",
            "shape": planes.shape,
            "series_count": 1,
        }
        lazy = client.open(grid, select={"C": slice(None, None, -1)}, rename={"T": "Q"})
        assert lazy.axes == "QZCYX"
        assert_array_equal(lazy[1:3, 2], planes[1:3, 2, ::-1])

        lazy = client.open(holed, axes="auto")
        assert_array_equal(lazy[:, :, 0], planes[:, :, 0])
        with pytest.raises(restride.Error, match="--missing"):
            lazy[2]
        assert (client.open(holed, axes="auto", missing="fill", fill=7)[2, 1, 1] == 7).all()
