"""Files that are indexed in parallel, as on slow storage, give their own pixels in order."""

import os

import numpy as np
import pytest
import tifffile
from support.programs import BIN, run

FILES = 300


@pytest.fixture
def convert_slowly(tmp_path):
    def convert(*arguments):
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        slow = {"LD_PRELOAD": str(BIN / "slow_calls.so"), "ASAN_OPTIONS": sanitizer}
        output = tmp_path / "out.npy"
        done = run("convert", *arguments, "-o", output, "--backend", "cpu", env=os.environ | slow)
        assert "LD_PRELOAD" not in done.stderr
        return np.load(output)

    return convert


def test_tiffs_of_mixed_lengths_and_storage(convert_slowly, tmp_path, rng):
    storages = [{}, {"compression": "lzw", "rowsperstrip": 3}, {"tile": (16, 16)}]
    storages += [{"compression": "zlib", "byteorder": ">"}]
    stacks = [rng.integers(0, 2**16, (1 + n % 3, 20, 30), np.uint16) for n in range(FILES)]
    for number, stack in enumerate(stacks):
        options = {"photometric": "minisblack", **storages[number % len(storages)]}
        tifffile.imwrite(tmp_path / f"f{number}.tif", stack, **options)
    np.testing.assert_array_equal(convert_slowly(tmp_path), np.concatenate(stacks), strict=True)


@pytest.mark.parametrize("set_size", [1, 5, FILES])
def test_ome_sets(convert_slowly, tmp_path, rng, set_size):
    pixels = rng.integers(0, 2**16, (FILES, 2, 9, 11), np.uint16)
    for number in range(FILES):
        first = number - number % set_size
        planes = "".join(
            f'<TiffData FirstT="{t}" IFD="0" PlaneCount="2">'
            f'<UUID FileName="f{first + t}.tif">u{first + t}</UUID></TiffData>'
            for t in range(set_size)
        )
        xml = (
            f'<?xml version="1.0"?><OME UUID="u{number}"><Image><Pixels DimensionOrder="XYZCT"'
            f' SizeX="11" SizeY="9" SizeZ="2" SizeC="1" SizeT="{set_size}">{planes}</Pixels>'
            "</Image></OME>"
        )
        options = {"description": xml, "metadata": None, "compression": "lzw"}
        tifffile.imwrite(tmp_path / f"f{number}.tif", pixels[number], **options)
    expected = pixels.reshape(-1, set_size, 2, 9, 11).squeeze()
    np.testing.assert_array_equal(convert_slowly(tmp_path), expected, strict=True)


def test_arrays_and_dumps(convert_slowly, tmp_path, rng):
    pixels = rng.integers(0, 2**16, (FILES, 9, 11), np.uint16)
    for number, frame in enumerate(pixels):
        np.save(tmp_path / f"f{number}.npy", frame)
        frame.tofile(tmp_path / f"f{number}.raw")
    np.testing.assert_array_equal(convert_slowly(tmp_path / "f*.npy"), pixels, strict=True)
    dumps = convert_slowly(tmp_path / "f*.raw", "--raw-shape", "9,11", "--overwrite")
    np.testing.assert_array_equal(dumps, pixels, strict=True)
