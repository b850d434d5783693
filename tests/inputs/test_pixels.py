"""Every way that a TIFF page can store its samples."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from support import tiff_builder as tiff
from support.tiff_builder import page, tiff_bytes, tifffile_bytes

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def lzw(rows):
    return imagecodecs.lzw_encode(bytes(rows))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("byteorder", "<>")
def test_types_and_predictors(reads, save, noise, dtype, byteorder):
    a = noise(2, 19, 21, dtype=dtype)
    reads(a, save(tifffile_bytes(a, byteorder=byteorder, bigtiff=True)), axes="IYX")
    if dtype not in ("u8", "i8"):  # tifffile writes no predictor for these.
        options = {"compression": "lzw", "predictor": True, "rowsperstrip": 4}
        reads(a, save(tifffile_bytes(a, byteorder=byteorder, **options)))


@pytest.mark.parametrize("codec", [None, "lzw", "zlib", "packbits", "zstd", "lzma", "lerc"])
@pytest.mark.parametrize(
    "chunks", [{"rowsperstrip": 7}, {"tile": (16, 32)}], ids=["strips", "tiles"]
)
def test_codecs_on_samples_of_either_layout(reads, save, noise, codec, chunks):
    options = {"photometric": "rgb", "compression": codec, "predictor": codec not in (None, "lerc")}
    a = noise(2, 37, 45, 3)
    path = save(tifffile_bytes(a, **options, **chunks))
    reads(a, path, axes="IYXS")
    reads(a[::-1, 30:2:-9, 33:40], path, "--select", "I=::-1,Y=30:2:-9,X=33:40")
    a = noise(2, 3, 37, 45)
    reads(a, save(tifffile_bytes(a, planarconfig="separate", **options, **chunks)), axes="ISYX")


def test_packbits_with_a_predictor_tag_follows_its_writer(reads, save, noise):
    a = noise(19, 21)
    path = save(tifffile_bytes(a, compression="packbits", predictor=True))
    reads(a, path)
    # As Pillow saves such a file again through libtiff: pixels first, and the old tags.
    packed = imagecodecs.packbits_encode(bytes(a))
    tags = {tiff.COMPRESSION: 32773, tiff.PREDICTOR: 2, 305: "tifffile.py"}
    tags |= {tiff.OFFSETS: 8, tiff.COUNTS: len(packed)}
    again = tiff_bytes([tiff.Page(page(a, tags).tags)], preamble=packed)
    reads(a, save(again), warns="predictor tag was ignored")
    unsigned = save(tifffile_bytes(a, compression="packbits", predictor=True, software=False))
    reads(a, unsigned, warns="predictor tag, which was applied")


@pytest.mark.parametrize("codec", ["jpeg", "webp"])
def test_picture_codecs_give_rgb(convert, save, codec):
    ramp = np.add.outer(np.arange(40), np.arange(56))
    a = np.stack([ramp, 2 * ramp, 255 - ramp], axis=-1).astype(np.uint8)
    path = save(tifffile_bytes(np.stack([a, a[::-1]]), photometric="rgb", compression=codec))
    np.testing.assert_allclose(convert(path).astype(int), tifffile.imread(path), atol=2)


@pytest.mark.parametrize("bits", [1, 2, 4, 7, 10, 12, 14, 15, 17, 31, 40, 63])
def test_packed_samples(reads, save, rng, bits):
    size = next(size for size in (1, 2, 4, 8) if bits <= 8 * size)
    unsigned = rng.integers(0, 1 << bits, (13, 37), f"u{size}")
    signed = rng.integers(-(1 << bits - 1), 1 << bits - 1, (13, 37), f"i{size}")
    for a, order in [(unsigned, "<"), (signed, ">")]:
        plain = page(a, {tiff.BITS: bits}, rows=5, encode=lambda rows: tiff.pack_bits(rows, bits))
        packed = tiff.Page(plain.tags | {tiff.COMPRESSION: 5}, list(map(lzw, plain.chunks)))
        reads(np.stack([a, a]), save(tiff_bytes([plain, packed], order)))


def test_a_packed_strip_is_read_in_pieces(reads, save, rng):
    a = rng.integers(0, 4096, (1500, 1001), np.uint16)
    path = save(
        tiff_bytes([page(a, {tiff.BITS: 12}, encode=lambda rows: tiff.pack_bits(rows, 12))])
    )
    reads(a, path, "--memory", "2M")
    reads(a[3::7], path, "--select", "Y=3::7")


@pytest.mark.parametrize("order", "<>")
def test_24_bit_samples_follow_the_byte_order(reads, save, rng, order):
    def three_bytes(rows):
        wide = rows.view(np.uint8).reshape(-1, 4)
        return (wide[:, :3] if order == "<" else wide[:, 1:]).tobytes()

    a = rng.integers(-(1 << 23), 1 << 23, (5, 9), np.int32)
    reads(a, save(tiff_bytes([page(a, {tiff.BITS: 24}, order=order, encode=three_bytes)], order)))
    floats = np.array([[0, -1.5, 3 * 2.0**-70, np.inf, 65537 * 2.0**20]], np.float32)
    stored = imagecodecs.float24_encode(floats, byteorder=order)
    reads(floats, save(tiff_bytes([page(floats, {tiff.BITS: 24}, encode=lambda _: stored)], order)))


@pytest.mark.parametrize(
    ("code", "encode"), [(1, bytes), (5, lzw), (34925, imagecodecs.lzma_encode)]
)
def test_reversed_bit_order(reads, save, noise, code, encode):
    a = noise(9, 11)
    tags = {tiff.FILL_ORDER: 2, tiff.COMPRESSION: code}
    one = page(
        a, tags, rows=4, encode=lambda rows: imagecodecs.bitorder_encode(encode(bytes(rows)))
    )
    reads(a, save(tiff_bytes([one])))


@pytest.mark.parametrize("rows", [1, 3, 300])
def test_lzw_written_by_libtiff(reads, save, rng, rows):
    shape = (300, 701)
    frames = [rng.integers(0, top, shape) for top in (1, 2, 5, 300, 65536)]
    frames += [rng.poisson(400, shape), np.resize(np.arange(7), shape), np.full(shape, 65535)]
    a = np.array(frames, np.uint16)
    stored = imagecodecs.tiff_encode(
        a, compression="lzw", predictor=rows == 3, rowsperstrip=rows, photometric="minisblack"
    )
    reads(a, save(stored))


def nine_bit_codes(values, low_bit_first=False):
    """An LZW stream of a clear code and literals, with no end code."""
    digits = [f"{code:09b}"[:: -1 if low_bit_first else 1] for code in [256, *values]]
    bits = np.array(list("".join(digits)), np.uint8)
    return np.packbits(bits, bitorder="little" if low_bit_first else "big").tobytes()


@pytest.mark.parametrize("old_style", [False, True])
def test_lzw_without_an_end_code(reads, save, noise, old_style):
    a = noise(8, 20, dtype=np.uint8)
    one = page(a, {tiff.COMPRESSION: 5}, encode=lambda rows: nine_bit_codes(rows.flat, old_style))
    reads(a, save(tiff_bytes([one])))


ENCODERS = {
    5: lzw,
    8: zlib.compress,
    32773: imagecodecs.packbits_encode,
    50000: imagecodecs.zstd_encode,
}


@pytest.mark.parametrize("code", ENCODERS)
def test_a_padded_last_strip(reads, save, code):
    a = np.resize(np.arange(5, dtype=np.uint16), (16, 30))
    tags = {tiff.COMPRESSION: code, tiff.HEIGHT: 9}
    one = page(a, tags, rows=8, encode=lambda rows: ENCODERS[code](bytes(rows)))
    reads(a[:9], save(tiff_bytes([one])))


@pytest.mark.parametrize("code", ENCODERS)
def test_a_short_stream_names_its_strip(convert, save, noise, code):
    good, bad = (
        page(
            frame, {tiff.COMPRESSION: code}, rows=4, encode=lambda rows: ENCODERS[code](bytes(rows))
        )
        for frame in noise(2, 12, 30)
    )
    bad.chunks[2] = bad.chunks[2][:100]
    assert "in.tif is damaged: page 1, strip 2" in convert.refusal(save(tiff_bytes([good, bad])))


def test_damaged_jpeg_is_not_filled_in(convert, save, noise):
    a = noise(64, 64, dtype=np.uint8)
    one = page(a, {tiff.COMPRESSION: 7}, encode=lambda rows: imagecodecs.jpeg8_encode(rows)[:1500])
    assert "page 0, strip 0" in convert.refusal(save(tiff_bytes([one])))


def test_storage_that_changes_from_page_to_page(reads, info, tmp_path, noise):
    a = noise(4, 50, 70)
    ways = [{}, {"compression": "lzw", "rowsperstrip": 3}, {"tile": (16, 48)}]
    ways.append({"compression": "lzma", "tile": (32, 32)})
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        for frame, way in zip(a, ways, strict=True):
            writer.write(frame, metadata=None, **way)
    reads(a.transpose(2, 1, 0), tmp_path / "in.tif", "--order", "XYI")
    assert info(tmp_path / "in.tif")["series"][0]["compression"] == "none,lzw,lzma"


def test_strips_in_any_order(reads, save, noise):
    a = noise(11, 9)
    reads(a, save(tiff_bytes([page(a, rows=2, reverse=True)])))


def test_tables_too_long_to_hold_are_read_again(reads, save, noise):
    a = noise(3, 400_000, 1, dtype=np.uint8)
    pages = []
    for frame in a:
        count = len(frame)
        start = 8 + len(pages) * count
        offsets = np.arange(start + count - 1, start - 1, -1, dtype="<u4").tobytes()
        tags = {tiff.OFFSETS: tiff.Raw(4, count, offsets), tiff.HEIGHT: count}
        pages.append(page(frame[:1], tags | {tiff.COUNTS: tiff.Raw(1, count, b"\1" * count)}))
    path = save(tiff_bytes(pages, preamble=a[:, ::-1].tobytes()))
    reads(a[:, 250_000:250_100], path, "--select", "Y=250000:250100")


@pytest.mark.parametrize("fill", [0, -9999])
def test_sparse_tiles(reads, save, noise, fill):
    a = noise(32, 32, dtype=np.int16)
    a[:16, 16:] = fill
    tiles = [a[y : y + 16, x : x + 16].tobytes() for y in (0, 16) for x in (0, 16)]
    tiles[1] = None
    tags = {tiff.TILE_WIDTH: 16, tiff.TILE_HEIGHT: 16, 42113: str(fill)}
    one = tiff.Page(page(a[:23, :29], tags).tags, tiles)
    reads(a[:23, :29], save(tiff_bytes([one])), warns="leaves out some tiles")


@pytest.mark.parametrize("counts", [None, [0, 0, 0], [36, 36, 27], [72, 72, 72], [9999] * 3])
def test_byte_counts_that_geometry_settles(reads, save, noise, counts):
    a = noise(2, 11, 9)
    pages = [page(frame, {tiff.COUNTS: counts}, rows=4) for frame in a]
    reads(a, save(tiff_bytes(pages)), warns="byte counts")


@pytest.mark.parametrize("code", ENCODERS)
def test_compressed_strips_without_byte_counts(reads, save, noise, code):
    a = noise(11, 9)
    tags = {tiff.COMPRESSION: code, tiff.COUNTS: None}
    one = page(a, tags, rows=4, encode=lambda rows: ENCODERS[code](bytes(rows)), tail=b"more")
    reads(a, save(tiff_bytes([one])), warns="byte counts")


def test_byte_counts_that_contradict_the_tags(convert, save, noise):
    a = noise(11, 9)
    short = page(a, encode=lambda rows: bytes(rows)[:150])
    assert "has 150 bytes and needs 198" in convert.refusal(save(tiff_bytes([short, page(a)])))
    assert "ambiguous" in convert.refusal(save(tiff_bytes([page(a, {tiff.BITS: 12})])))


def test_a_compressed_count_past_the_end_of_a_whole_file(reads, save, noise):
    a = noise(2, 11, 9)
    pages = [page(frame, {tiff.COMPRESSION: 5}, encode=lzw) for frame in a]
    pages[0].tags[tiff.COUNTS] = 99999
    reads(a, save(tiff_bytes(pages)), warns="byte counts")


def test_an_empty_strip_never_takes_its_neighbours_pixels(convert, save, noise):
    a = noise(8, 9)
    one = page(a, {tiff.OFFSETS: [8, 8], tiff.COUNTS: [0, 72]}, rows=4)
    assert "strip 0 has 0 bytes" in convert.refusal(save(tiff_bytes([one], preamble=bytes(a))))


def test_samples_are_counted_when_their_tag_is_missing(reads, save, noise):
    a = noise(5, 7, 3)
    reads(a, save(tiff_bytes([page(a, {tiff.BITS: [16] * 3})])), axes="YXS")


def test_values_are_never_interpreted(reads, info, save, noise):
    a = noise(7, 9)
    path = save(tiff_bytes([page(a, {tiff.PHOTOMETRIC: 0, 274: 6})]))
    reads(a, path, axes="YX")
    series = info(path)["series"][0]
    assert (series["orientation"], series["min_is_white"]) == (6, True)


def test_untidy_tags(reads, save, noise):
    a = noise(7, 9)
    tags = {
        tiff.PHOTOMETRIC: None,
        tiff.ROWS_PER_STRIP: 0xFFFFFFFF,
        tiff.DESCRIPTION: tiff.Raw(2, 6, b"no nul"),
        65000: tiff.Raw(99, 1, b""),
        65001: tiff.Raw(4, 50, struct.pack("<I", 0xFFFF0000)),
    }
    reads(a, save(tiff_bytes([page(a, tags)])))
    reads(a, save(tiff_bytes([page(a, {tiff.PREDICTOR: 2})])), warns="predictor tag was ignored")


@pytest.mark.parametrize(
    ("tags", "named"),
    [
        ({tiff.COMPRESSION: 34712}, "compression 34712 (jpeg 2000)"),
        ({tiff.COMPRESSION: 7}, "16-bit jpeg compression"),
        ({tiff.COMPRESSION: 5, tiff.PREDICTOR: 34892}, "predictor 34892"),
        ({tiff.SAMPLE_FORMAT: 6}, "complex samples"),
        ({tiff.SAMPLES: 2, tiff.BITS: [5, 11]}, "different types"),
        ({tiff.SAMPLES: 3, tiff.PHOTOMETRIC: 6}, "subsampled YCbCr"),
        ({32997: 4}, "ImageDepth"),
    ],
)
def test_what_is_not_read_is_named(convert, save, noise, tags, named):
    assert named in convert.refusal(save(tiff_bytes([page(noise(7, 9), tags)])))


def test_an_unreadable_series_does_not_block_another(reads, save, noise):
    a = noise(7, 9)
    reads(a, save(tiff_bytes([page(a), page(a.T, {tiff.COMPRESSION: 34712})])), "--series", 0)
