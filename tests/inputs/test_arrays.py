""".npy files and headerless dumps."""

import io

import numpy as np
import pytest
from support.tiff_builder import tifffile_bytes


@pytest.fixture
def save_npy(save):
    def write(array, name="in.npy", version=None):
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, array, version)
        return save(buffer.getvalue(), name)

    return write


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
def test_versions_orders_and_byte_orders(reads, save_npy, noise, version, order):
    a = noise(3, 1, 4, 5, dtype=np.float64)
    path = save_npy(a.astype(">f8" if version[0] == 2 else "<f8", order), version=version)
    reads(a, path, axes="IJYX")
    reads(a[1:, :, ::-2, 1:4], path, "--select", "I=1:,Y=::-2,X=1:4")


@pytest.mark.parametrize(
    ("shape", "axes"), [((7,), "X"), ((1, 7), "YX"), ((2,) * 12, "IJKLMNOPQRYX")]
)
def test_ranks(reads, save_npy, noise, shape, axes):
    a = noise(*shape, dtype=np.int8)
    reads(a, save_npy(np.asfortranarray(a)), axes=axes)


def test_booleans_are_uint8(reads, save_npy, noise):
    a = noise(4, 5) > 30000
    reads(a.astype(np.uint8), save_npy(a))


@pytest.mark.parametrize(
    ("array", "named"),
    [
        (np.zeros(3, complex), "<c16"),
        (np.zeros(3, "u1,f4"), "('f0'"),
        (np.array([None]), "|O"),
        (np.array(3), "scalar"),
        (np.zeros((1,) * 13), "13 axes"),
    ],
)
def test_what_is_not_read_is_named(convert, save_npy, array, named):
    assert named in convert.refusal(save_npy(array))


def test_damaged_npy(convert, reads, save, save_npy, noise):
    a = noise(4, 5, 6)
    whole = save_npy(a).read_bytes()
    for length in (3, 9, 60, 128, len(whole) - 1):
        path = save(whole[:length], "in.npy")
        assert "in.npy is truncated" in convert.refusal(path)
    reads(a[:3], path, "--salvage", warns="salvaged 3 of 4")
    assert "damaged .npy header" in convert.refusal(save(whole.replace(b"5,", b"-5"), "in.npy"))
    assert "not a .npy file" in convert.refusal(save(b"1,2,3\n", "in.npy"))


@pytest.mark.parametrize("shape", [(6,), (5, 6), (4, 5, 6)])
@pytest.mark.parametrize("order", "CF")
def test_files_that_agree_stack_and_stay_items(convert, reads, save_npy, noise, shape, order):
    a = noise(3, *shape)
    paths = [save_npy(np.array(part, order=order), f"{k}.npy") for k, part in enumerate(a)]
    reads(a, *paths)
    reads(a[2:0:-1, ..., 1::2], *paths, "--select", "I=2:0:-1,X=1::2")
    ragged = np.load(convert.to_file("out.npz", *paths, "--pack", "ragged"))
    np.testing.assert_array_equal(ragged["values"], a.ravel())
    np.testing.assert_array_equal(ragged["shapes"], [shape] * 3)


def test_files_that_differ_are_series(convert, reads, save_npy, noise):
    rows = [noise(5), noise(0), noise(9)]
    paths = [save_npy(row, f"{k}.npy") for k, row in enumerate(rows)]
    assert "2.npy" in convert.refusal(*paths)
    reads(rows[2], *paths, "--series", 2)
    ragged = np.load(convert.to_file("out.npz", *paths, "--pack", "ragged"))
    np.testing.assert_array_equal(ragged["values"], np.concatenate(rows))
    np.testing.assert_array_equal(ragged["offsets"], [0, 5, 5, 14])


RAW = ["--raw-shape", "4,5,7", "--raw-dtype", "uint16", "--raw-pitch", 17, "--raw-offset", 3]


def dump(frames):
    rows = [row.tobytes().ljust(17, b"\xff") for row in frames.reshape(-1, 7)]
    return b"hdr" + b"".join(rows)


def test_raw_with_pitch_and_offset(convert_on_each_route, save, noise):
    a = noise(4, 5, 7)
    np.testing.assert_array_equal(convert_on_each_route(save(dump(a), "a.raw"), *RAW), a)


def test_raw_sizes(convert, reads, save, noise):
    a = noise(4, 5, 7)
    reads(a, save(dump(a)[:-3], "unpadded last row.raw"), *RAW, axes="IYX")
    reads(np.concatenate([a, ~a]), save(dump(a), "1.raw"), save(dump(~a), "2.raw"), *RAW)
    assert "larger than its layout" in convert.refusal(save(dump(a) + b"\0", "long.raw"), *RAW)
    short = save(dump(a)[:-4], "short.raw")
    assert "truncated" in convert.refusal(short, *RAW)
    reads(a[:3], short, *RAW, "--salvage", warns="salvaged 3")


def test_a_raw_stacks_dark_has_its_own_length_or_format(convert, reads, save, noise):
    a, dark = noise(4, 5, 7), noise(2, 5, 7)
    expected = a - dark.mean(axis=0, dtype=np.float32)
    stack = save(dump(a), "a.raw")
    reads(expected, stack, *RAW, "--dark", save(dump(dark), "dark.raw"))
    reads(expected, stack, *RAW, "--dark", save(tifffile_bytes(dark), "dark.tif"))
    cut = save(dump(dark)[:-20], "cut.raw")
    assert "not a whole number" in convert.refusal(stack, *RAW, "--dark", cut)


def test_files_that_differ_only_in_memory_order_say_so(convert, noise, tmp_path):
    a = noise(4, 5)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", np.asfortranarray(a))
    assert "b.npy, in Fortran order" in convert.refusal(tmp_path / "*.npy")
    np.testing.assert_array_equal(convert(tmp_path / "*.npy", "--pack", "padded"), [a, a])
