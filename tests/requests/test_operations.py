"""The corners of requests that random ones do not reach."""

import itertools

import numpy as np
import pytest
import tifffile
from support.wire import Wire


def save_pages(path, pages):
    with tifffile.TiffWriter(path) as tiff:
        for page in pages:
            tiff.write(page, metadata=None)
    return path


def ragged_items(packed):
    pieces = np.split(packed["values"], packed["offsets"][1:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, packed["shapes"], strict=True)]


def assert_same_items(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.fixture
def frames(rng):
    return rng.integers(0, 65536, (6, 23, 37), np.uint16)


@pytest.fixture
def scan(frames, tmp_path):
    return save_pages(tmp_path / "scan.tif", frames)


@pytest.fixture
def uneven(rng):
    return [rng.integers(0, 65536, shape, np.uint16) for shape in [(5, 8), (9, 4), (5, 8), (2, 3)]]


def test_every_order_and_layout_of_camera_frames(convert_on_each_route, rng, tmp_path):
    stack = rng.integers(0, 65536, (5, 540, 512), np.uint16)
    path = save_pages(tmp_path / "camera.tif", stack)
    for order, layout in itertools.product(itertools.permutations(range(3)), "cf"):
        names = "".join("IYX"[axis] for axis in order)
        actual = convert_on_each_route(path, "--order", names, "--layout", layout)
        np.testing.assert_array_equal(actual, stack.transpose(order), strict=True)
        assert convert_on_each_route.report["strides"] == list(actual.strides)
        assert actual.flags[layout.upper()]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--order YX", "leaves out axis I"),
        ("--order IYXQ", "unknown axis Q"),
        ("--select Y=3 --order IYX", "single index drops"),
        ("--select Q=1", "unknown axis Q"),
        ("--select I=6", "out of range"),
        ("--select C=1", "out of range"),
        ("--select Y=9:9", "is empty"),
        ("--axes T,Z=4", "does not divide the 6 frames"),
        ("--axes T=2,Z=2", "does not equal the 6 frames"),
        ("--bin Y=24", "empty result"),
    ],
)
def test_a_request_that_does_not_fit_shows_the_stack(convert_on_each_route, scan, flags, cause):
    message = convert_on_each_route.refusal(scan, *flags.split(), status=2)
    assert cause in message
    assert "IYX (6 x 23 x 37)" in message
    assert message.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--order IYY", "axis Y twice"),
        ("--region Y=0:3", "needs --pack"),
        ("--fill 3", "needs --pack padded"),
        ("--threshold 3", "needs --pack csr"),
        ("--pack padded --fill -1", "not a uint16 value"),
        ("--axes T,Z", "only one size"),
        ("--dtype int64", "int64"),
    ],
)
def test_contradictory_flags(convert, scan, flags, cause):
    assert cause in convert.refusal(scan, *flags.split(), status=2)


def test_a_flat_of_another_size(convert, frames, scan, tmp_path):
    flat = save_pages(tmp_path / "flat.tif", frames[:, :, :-1])
    message = convert.refusal(scan, "--flat", flat, status=2)
    assert "6 x 23 x 36" in message and "6 x 23 x 37" in message


def test_absent_axes_have_size_one(convert, frames, tmp_path):
    single = save_pages(tmp_path / "single.tif", frames[:1])
    np.testing.assert_array_equal(convert(single, "--order", "YIX"), frames[:1].swapaxes(0, 1))
    np.testing.assert_array_equal(convert(single, "--select", "C=0,T=-1"), frames[0])
    np.testing.assert_array_equal(convert(single, "--select", "I=0:9:2"), frames[:1])
    np.testing.assert_array_equal(convert(single, "--bin", "Z=1", "--order", "YX"), frames[0])


def test_references_follow_channels_and_broadcast(convert_on_each_route, rng, tmp_path):
    arrays = {
        "TCYX": rng.integers(0, 4000, (4, 3, 6, 7), np.uint16),
        "ZCYX": rng.integers(3000, 4000, (2, 3, 6, 7), np.uint16),
        "YX": rng.integers(0, 100, (6, 7), np.uint16),
    }
    for axes, array in arrays.items():
        tifffile.imwrite(tmp_path / f"{axes}.tif", array, imagej=True, metadata={"axes": axes})
    stack, flat, dark = (array.astype(np.float32) for array in arrays.values())
    flags = [
        "--flat",
        tmp_path / "ZCYX.tif",
        "--dark",
        tmp_path / "YX.tif",
        "--select",
        "C=::-2,X=2",
    ]
    expected = ((stack - dark) / (flat.mean(0) - dark))[:, ::-2, :, 2]
    np.testing.assert_array_equal(convert_on_each_route(tmp_path / "TCYX.tif", *flags), expected)


def test_narrowing_and_remainders_warn(convert_on_each_route, tmp_path):
    convert = convert_on_each_route
    np.save(tmp_path / "a.npy", np.float32([-1, 0.5, 1.5, 255.4, 255.5, np.nan, 1e6]))
    assert convert(tmp_path / "a.npy", "--dtype", "uint8").tolist() == [0, 0, 2, 255, 255, 0, 255]
    assert convert.report["warnings"] == [
        "3 values outside the range of uint8 were clipped, and 1 NaN values became 0"
    ]
    assert convert(tmp_path / "a.npy", "--dtype", "float16")[-1] == np.inf
    assert "1 values outside the range of float16" in convert.report["warnings"][0]
    assert convert(tmp_path / "a.npy", "--bin", "X=4", "--bin-mode", "sum").shape == (1,)
    assert convert.report["warnings"] == ["--bin X=4 drops a remainder of 3 along X"]


def test_selecting_rows_reads_only_those(convert, rng, tmp_path):
    stack = rng.integers(0, 65536, (2, 2048, 2048), np.uint16)
    path = save_pages(tmp_path / "large.tif", stack)
    for rows, text in [(slice(500, 600), "500:600"), (slice(0, 2000, 20), "0:2000:20")]:
        np.testing.assert_array_equal(convert(path, "--select", f"Y={text}"), stack[:, rows])
        assert convert.report["bytes_read"] == stack[:, rows].nbytes


def test_frames_of_different_sizes(convert_on_each_route, uneven, tmp_path):
    convert = convert_on_each_route
    path = save_pages(tmp_path / "uneven.tif", uneven)
    assert_same_items(
        ragged_items(np.load(convert.to_file("r.npz", path, "--pack", "ragged"))), uneven
    )
    flags = ["--pack", "ragged", "--select", "I=::-2,X=1:", "--order", "XY"]
    assert_same_items(
        ragged_items(np.load(convert.to_file("r.npz", path, *flags))),
        [frame[:, 1:].T for frame in uneven[::-2]],
    )
    padded = np.stack(
        [np.pad(f, [(0, 9 - len(f)), (0, 8 - len(f.T))], constant_values=5) for f in uneven]
    )
    flags = [path, "--pack", "padded", "--fill", "5"]
    np.testing.assert_array_equal(convert(*flags), padded, strict=True)
    np.testing.assert_array_equal(convert(*flags, "--order", "XIY"), padded.transpose(2, 0, 1))


def test_frames_of_one_series_as_items(convert, frames, scan):
    flags = ["--pack", "ragged", "--axes", "T,Z=2", "--bin", "Z=2", "--select", "T=1:"]
    expected = frames.reshape(3, 2, 23, 37)[1:].mean(1, dtype=np.float32)
    assert_same_items(ragged_items(np.load(convert.to_file("r.npz", scan, *flags))), expected)


def test_items_of_different_types_need_a_dtype(convert, uneven, tmp_path):
    pages = [uneven[0], uneven[1].astype(np.uint8), uneven[3].astype(np.float32)]
    path = save_pages(tmp_path / "mixed.tif", pages)
    assert "--dtype" in convert.refusal(path, "--pack", "ragged", name="r.npz")
    packed = np.load(convert.to_file("r.npz", path, "--pack", "ragged", "--dtype", "int32"))
    assert_same_items(ragged_items(packed), [page.astype(np.int32) for page in pages])


@pytest.mark.parametrize(
    "shapes", [[(3,), (0,), (900,), (3,)], [(2, 3, 4)] * 3, [(2, 3, 4), (1, 5, 2)]]
)
def test_npy_files_are_items(convert_on_each_route, rng, tmp_path, shapes):
    arrays = [np.asfortranarray(rng.random(shape)) for shape in shapes]
    paths = [tmp_path / f"{number}.npy" for number in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    packed = np.load(convert_on_each_route.to_file("r.npz", *paths, "--pack", "ragged"))
    assert_same_items(ragged_items(packed), arrays)


def test_order_numbers_and_places_the_items(convert, frames, scan):
    stack = frames.reshape(3, 2, 23, 37)
    padded = [scan, "--axes", "Z,C=2", "--pack", "padded", "--order"]
    by_channel = stack.transpose(1, 0, 2, 3).reshape(frames.shape)
    np.testing.assert_array_equal(convert(*padded, "CZYX"), by_channel, strict=True)
    np.testing.assert_array_equal(convert(*padded, "YXZC"), frames.transpose(1, 2, 0), strict=True)
    np.testing.assert_array_equal(convert(*padded, "YCZX"), by_channel.swapaxes(0, 1), strict=True)
    assert "side by side" in convert.refusal(*padded, "ZYXC", status=2)


def test_series_does_not_apply_to_a_dark_of_several_arrays(convert, uneven, tmp_path):
    for name in "ab":
        np.save(tmp_path / f"dark-{name}.npy", uneven[1])
    path = save_pages(tmp_path / "uneven.tif", uneven)
    result = convert(path, "--series", "1", "--dark", tmp_path / "dark-*.npy")
    np.testing.assert_array_equal(result, np.zeros((9, 4), np.float32), strict=True)


@pytest.mark.parametrize("chunks", [{"rowsperstrip": 50}, {"tile": (48, 64)}], ids=str)
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_regions_decode_shared_strips_once(convert_on_each_route, rng, tmp_path, chunks, planar):
    stack = rng.integers(0, 65536, (7, 120, 130, 3), np.uint16)
    stored = stack if planar == "contig" else stack.transpose(0, 3, 1, 2)
    path = tmp_path / "movie.tif"
    tifffile.imwrite(
        path, stored, photometric="rgb", planarconfig=planar, compression="zlib", **chunks
    )
    flags = ["--pack", "padded", "--order", "IYXS", "--select", "I=::-2", "--dark", path]
    corners = rng.integers(20, 100, (200, 2))
    for y, x in corners:
        flags += ["--region", f"Y={y}:{y + 12}:2,X={x + 9}:{x}:-1"]
    corrected = stack.astype(np.float32) - stack.sum(0).astype(np.float32) / np.float32(7)
    expected = np.stack([corrected[::-2, y : y + 12 : 2, x + 9 : x : -1] for y, x in corners])
    np.testing.assert_array_equal(convert_on_each_route(path, *flags), expected, strict=True)
    # The file is the dark too. Decoding for each region reads over 20 times.
    assert convert_on_each_route.report["bytes_read"] < 2 * path.stat().st_size


def test_a_narrow_selection_shares_out_its_decoding(daemon, tmp_path):
    """One block would run on one thread, with no progress and no way to stop it."""
    path = tmp_path / "flat.tif"
    tifffile.imwrite(
        path, np.full((40, 1024, 1024), 7, np.uint16), compression="zstd", rowsperstrip=1024
    )
    pixel = [{"axis": "Y", "index": 3}, {"axis": "X", "index": 3}]
    with Wire(daemon.address) as wire:
        reply = wire.read(path, conversion={"select": pixel})
    np.testing.assert_array_equal(reply.array(), np.full(40, 7, np.uint16), strict=True)
    assert len(reply.chunks) >= 4
