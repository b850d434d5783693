import itertools
import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from support.programs import run


def info(path):
    return json.loads(run("info", path, "--json").stdout)


def assert_round_trip(convert, path, *flags):
    """Both readers give what .npy holds. restride drops a TIFF's axes of size 1, except Y and X."""
    expected = convert(path, *flags)
    for codec in "none", "lzw":
        output = convert.to_file("a.tif", path, *flags, "--compression", codec)
        axes, sizes = convert.report["axes"], convert.report["pixel_sizes"]
        with tifffile.TiffFile(output) as file:
            assert file.series[0].axes == axes
            assert_array_equal(file.asarray(), expected, strict=True)
        kept = {a: n for a, n in zip(axes, expected.shape, strict=True) if n > 1 or a in "YX"}
        assert_array_equal(convert(output), expected.reshape(*kept.values()), strict=True)
        assert convert.report["axes"] == "".join(kept)
        assert convert.report["pixel_sizes"] == {a: sizes[a] for a in sizes if a in kept}
        assert not convert.report["warnings"]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--order YXCZT",
        "--order XTYCZ",
        "--order CYTZX --select Z=1:2",
        "--select T=0,Z=0,C=0",
        "--select T=0,Z=0,C=0 --order XY",
        "--select T=0,C=0,Y=1,X=2",
        "--select T=0,C=0,Y=1:2 --order YZX",
        "--select X=3:4 --order ZCTYX",
        "--select Y=0,X=0",
        "--axes K,A=3,I=2",
        "--bin X=3 --order IYTZCX",
    ],
)
def test_any_order_and_rank_survives(convert, hyperstack, flags):
    assert_round_trip(convert, hyperstack[1], *flags.split())


@pytest.mark.parametrize("samples", [2, 3, 4, 7])
def test_samples_survive(convert, stack, samples):
    _, path = stack(2, 5, 6, samples, dtype="uint8", axes="TYXS")
    for order in "TYXS", "TSYX", "XYTS", "YSTX":
        assert_round_trip(convert, path, "--order", order)
    with tifffile.TiffFile(convert.to_file("a.tif", path)) as file:
        assert file.pages[0].shape == (5, 6, samples)
        assert file.pages[0].photometric.name == ("RGB" if samples in (3, 4) else "MINISBLACK")


def test_operations_use_the_names_of_a_transposed_file(convert, stack):
    array, path = stack(4, 5, 6)
    dark = convert.to_file("dark.tif", path, "--select", "I=0")
    for order in map("".join, itertools.permutations("IYX")):
        output = convert.to_file("a.tif", path, "--order", order)
        result = convert(output, "--select", "Y=::-2", "--dark", dark, "--order", "IYX")
        assert_array_equal(result, (array.astype(np.float32) - array[0])[:, ::-2])
        if order[0] != "I":
            assert "need Y and X last" in convert.refusal(output, "--axes", "T,Z=2", status=2)


def test_outputs_join_like_other_files(convert, hyperstack):
    array, path = hyperstack
    parts = [convert.to_file(f"{t}.tif", path, "--select", f"T={t}") for t in range(2)]
    assert_array_equal(convert(*parts), array)
    assert convert.report["axes"] == "IZCYX"
    assert convert.report["pixel_sizes"]["Z"] == {"size": 1.5, "unit": "micrometer"}
    frames = [convert.to_file(f"{z}.tif", path, "--select", f"T=0,C=0,Z={z}") for z in range(2)]
    assert_array_equal(convert(*frames), array[0, :2, 0])
    assert convert.report["axes"] == "IYX"
    turned = [convert.to_file(f"x{z}.tif", frames[z], "--order", "XY") for z in range(2)]
    assert_array_equal(convert(*turned), array[0, :2, 0].swapaxes(1, 2))
    assert "its axes are XY, but among other files" in convert.report["warnings"][0]


def test_resolution_tags_and_mapping(convert, hyperstack):
    array, path = hyperstack
    output = convert.to_file("a.tiff", path)
    with tifffile.TiffFile(output) as file:
        assert not file.is_bigtiff
        assert file.pages[-1].resolution == (20_000, 40_000)
        assert file.pages[-1].resolutionunit.name == "CENTIMETER"
    assert_array_equal(tifffile.memmap(output, mode="r"), array)


@pytest.mark.parametrize("codec", ["lzw", "deflate", "zstd"])
def test_libtiff_reads_every_strip(convert, tmp_path, rng, codec):
    noise = rng.integers(0, 2**16, (300, 250), np.uint16)
    array = np.stack([noise, noise % 3, noise * 0, np.cumsum(noise % 2, 1, np.uint16)])
    np.save(tmp_path / "in.npy", array)
    output = convert.to_file("a.tif", tmp_path / "in.npy", "--compression", codec)
    assert info(output)["compression"] == codec
    assert output.stat().st_size < array.nbytes / 2
    assert_array_equal(imagecodecs.tiff_decode(output.read_bytes(), index=None), array)


def test_lzw_ends_at_every_code_width(convert, tmp_path):
    # No pair of neighbours repeats, so each byte takes one code.
    differences = np.concatenate([np.arange(256) * step % 256 for step in range(1, 33, 2)])
    row = np.cumsum(differences).astype(np.uint8)
    np.save(tmp_path / "in.npy", row[None])
    for boundary, change in itertools.product((254, 766, 1790, 3836), (-1, 0, 1)):
        flags = ["--select", f"X=:{boundary + change}", "--compression", "lzw"]
        with tifffile.TiffFile(convert.to_file("a.tif", tmp_path / "in.npy", *flags)) as file:
            page = file.pages[0]
            strip = next(file.filehandle.read_segments(page.dataoffsets, page.databytecounts))[0]
        assert imagecodecs.lzw_decode(strip) == bytes(differences[: boundary + change].tolist())
