import numpy as np
import pytest
import tifffile
from support.programs import run


def sample(path, *flags):
    run("sample", path, "--overwrite", *flags)
    return tifffile.imread(path)


def test_the_default_looks_like_a_camera(scan):
    frames = sample(scan)
    assert (frames.shape, frames.dtype) == ((64, 540, 512), np.uint16)
    open_beam = frames[:, 270, :8].astype(float) - 100
    assert open_beam.var() == pytest.approx(open_beam.mean(), rel=0.2)
    assert frames[0].min() < open_beam.mean() / 2


@pytest.mark.parametrize(("codec", "tag"), [("lzw", 5), ("deflate", 8), ("zstd", 50000)])
def test_storage_does_not_change_the_pixels(scan, codec, tag):
    size = ["--frames", 7, "--height", 45, "--width", 31]
    plain = sample(scan, *size)
    assert plain.shape == (7, 45, 31)
    packed = sample(scan, *size, "--compression", codec, "--rows-per-strip", 8)
    np.testing.assert_array_equal(packed, plain)
    with tifffile.TiffFile(scan) as tiff:
        page = tiff.pages[6]
        assert (page.compression, page.predictor, page.rowsperstrip) == (tag, 2, 8)
    assert (sample(scan, *size, "--seed", 1) != plain).mean() > 0.9


def test_one_pixel(scan):
    assert sample(scan, "--frames", 1, "--height", 1, "--width", 1).shape == (1, 1)


def test_an_existing_file_is_kept(scan, pixels):
    assert "already exists" in run("sample", scan, check=False).stderr
    np.testing.assert_array_equal(tifffile.imread(scan), pixels)
