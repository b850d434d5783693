"""Old-style JPEG, SGILog and PixarLog, which only libtiff decodes."""

import struct

import imagecodecs
import numpy as np
import pytest
from support import tiff_builder as tiff
from support.tiff_builder import page, tiff_bytes

ORIENTATION, JPEG_PROCESS, JPEG_OFFSET, JPEG_LENGTH, SUBSAMPLING = 274, 512, 513, 514, 530
RAMP = np.add.outer(np.arange(43), 2 * np.arange(56)).astype(np.uint8)
COLOURS = np.stack([RAMP, RAMP[::-1], 255 - RAMP], axis=-1)


def old_jpeg(a, tags=None, *, rows=None, kept=None, **options):
    """The tables come first, and each strip is a restart interval with no header of its own."""
    headers = []

    def scan_of(strip):
        stream = imagecodecs.jpeg8_encode(strip, level=98, optimize=False, **options)
        scan = stream.index(b"\xff\xda")
        scan += 2 + struct.unpack_from(">H", stream, scan + 2)[0]
        headers.append(bytearray(stream[:scan]))
        return stream[scan:-2][:kept]

    only = page(a, rows=rows, encode=scan_of)
    struct.pack_into(">H", headers[0], headers[0].index(b"\xff\xc0") + 5, len(a))
    only.tags |= {tiff.COMPRESSION: 6, JPEG_PROCESS: 1, JPEG_OFFSET: 8}
    only.tags |= {JPEG_LENGTH: len(headers[0])} | (tags or {})
    return tiff_bytes([only], preamble=bytes(headers[0]))


@pytest.mark.parametrize("rows", [None, 16])
def test_grey_old_style_jpeg(convert, save, rows):
    path = save(old_jpeg(RAMP, rows=rows))
    np.testing.assert_allclose(convert(path).astype(int), RAMP, atol=1)
    np.testing.assert_allclose(convert(path, "--select", "Y=35:").astype(int), RAMP[35:], atol=1)


@pytest.mark.parametrize("rows", [None, 16])
@pytest.mark.parametrize(("subsampling", "photometric"), [("444", 6), ("422", 2), ("420", 6)])
def test_old_style_jpeg_gives_rgb(convert, save, rows, subsampling, photometric):
    # The stream's subsampling overrules the tag's, and the orientation is not applied.
    tags = {tiff.SAMPLES: 3, tiff.PHOTOMETRIC: photometric, SUBSAMPLING: [2, 2], ORIENTATION: 3}
    path = save(old_jpeg(COLOURS, tags, rows=rows, subsampling=subsampling))
    np.testing.assert_allclose(convert(path).astype(int), COLOURS, atol=6)
    np.testing.assert_allclose(convert(path, "--select", "Y=35:").astype(int), COLOURS[35:], atol=6)


@pytest.mark.parametrize("rows", [None, 16])
def test_damaged_old_style_jpeg_is_not_filled_in(convert, save, rows):
    assert "page 0, strip 0" in convert.refusal(save(old_jpeg(RAMP, rows=rows, kept=30)))


def log_luminance(rows):
    """Each row's high bytes and then its low bytes, as literal runs."""
    halves = [half for row in rows.astype(np.uint16) for half in (row >> 8, row & 255)]
    return b"".join(bytes([len(half), *half]) for half in halves)


@pytest.mark.parametrize("order", "<>")
def test_sgilog_gives_the_stored_logarithms(reads, convert, save, noise, order):
    a = noise(9, 21, dtype=np.int16)
    tags = {tiff.COMPRESSION: 34676, tiff.PHOTOMETRIC: 32844}
    only = page(a, tags, rows=4, encode=log_luminance)
    reads(a, save(tiff_bytes([only], order)))
    only.tags[tiff.BITS] = 8
    assert "sgilog" in convert.refusal(save(tiff_bytes([only], order)))


def test_pixarlog_is_read_only_where_libtiff_gets_it_right(reads, convert, save):
    reads(
        COLOURS, save(imagecodecs.tiff_encode(COLOURS, compression="pixarlog", photometric="rgb"))
    )
    grey = save(imagecodecs.tiff_encode(RAMP, compression="pixarlog"))
    assert "pixarlog" in convert.refusal(grey)
