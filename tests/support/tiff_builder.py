"""Writes TIFF files byte by byte, for the layouts and faults that no library will write."""

import io
import struct
from dataclasses import dataclass, field

import numpy as np
import tifffile

WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC, FILL_ORDER = 256, 257, 258, 259, 262, 266
SUBFILE, DESCRIPTION, OFFSETS, SAMPLES, ROWS_PER_STRIP, COUNTS = 254, 270, 273, 277, 278, 279
PREDICTOR, TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_COUNTS = 317, 322, 323, 324, 325
SAMPLE_FORMAT = 339


@dataclass
class Raw:
    """A tag value with its own field type and count."""

    type: int
    count: int
    data: bytes


@dataclass
class Page:
    """A tag's value is an int, a list of them, text, a Raw, or None to leave it out.

    A chunk of None is not stored. `tail` follows the chunks, and `reverse` stores them backwards.
    """

    tags: dict
    chunks: list = field(default_factory=list)
    tail: bytes = b""
    reverse: bool = False


def page(frame, tags=None, *, rows=None, encode=bytes, order="<", **options):
    """A page in strips of `rows`, each of which `encode` turns from an array into bytes."""
    rows = rows or len(frame)
    stored = np.ascontiguousarray(frame, frame.dtype.newbyteorder(order))
    own = {
        WIDTH: frame.shape[1],
        HEIGHT: frame.shape[0],
        BITS: 8 * frame.itemsize,
        PHOTOMETRIC: 1,
        ROWS_PER_STRIP: rows,
        SAMPLE_FORMAT: " uif".index(frame.dtype.kind),
    }
    chunks = [encode(stored[top : top + rows]) for top in range(0, len(frame), rows)]
    return Page(own | (tags or {}), chunks, **options)


def pack_bits(rows, bits):
    """The low `bits` of each sample, high bit first, with each row padded to a byte."""
    shifts = np.arange(bits - 1, -1, -1, dtype=np.uint64)
    digits = (rows.astype(np.uint64)[..., None] >> shifts) & np.uint64(1)
    return np.packbits(digits.astype(np.uint8).reshape(len(rows), -1), axis=1).tobytes()


def _field(value, order):
    if isinstance(value, Raw):
        return value
    if isinstance(value, str):
        return Raw(2, len(value.encode()) + 1, value.encode() + b"\0")
    values = value if isinstance(value, list) else [value]
    short = isinstance(value, int) and value < 1 << 16
    layout = f"{order}{len(values)}{'H' if short else 'I'}"
    return Raw(3 if short else 4, len(values), struct.pack(layout, *values))


def _directory(tags, start, order):
    """The entries, room for the link, and the values that do not fit an entry."""
    fields = {tag: _field(value, order) for tag, value in tags.items() if value is not None}
    entries, values = struct.pack(order + "H", len(fields)), b""
    for tag, raw in sorted(fields.items()):
        data = raw.data.ljust(4, b"\0")
        if len(data) > 4:
            data = struct.pack(order + "I", start + 6 + 12 * len(fields) + len(values))
            values += raw.data
        entries += struct.pack(order + "HHI", tag, raw.type, raw.count) + data
    return entries, values


def tiff_bytes(pages, order="<", *, preamble=b"", last_link=0):
    """Each page's directory, then its chunks. `preamble` follows the file's header."""
    out = bytearray({"<": b"II*\0", ">": b"MM\0*"}[order])
    out += struct.pack(order + "I", 8 + len(preamble)) + preamble
    for number, one in enumerate(pages):
        names = (TILE_OFFSETS, TILE_COUNTS) if TILE_WIDTH in one.tags else (OFFSETS, COUNTS)
        counts = [len(chunk or b"") for chunk in one.chunks]
        offsets = [1 << 20] * len(counts)
        tags = {names[0]: offsets, names[1]: counts} | one.tags
        end = len(out) + 4 + sum(map(len, _directory(tags, 0, order)))
        indices = range(len(counts))[:: -1 if one.reverse else 1]
        for index in indices:
            offsets[index] = end if one.chunks[index] else 0
            end += counts[index]
        entries, values = _directory(tags, len(out), order)
        link = end + len(one.tail) if number + 1 < len(pages) else last_link
        out += entries + struct.pack(order + "I", link) + values
        out += b"".join(one.chunks[index] or b"" for index in indices) + one.tail
    return bytes(out)


def tifffile_bytes(array, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, array, **{"photometric": "minisblack", **options})
    return buffer.getvalue()


def pages_bytes(frames, description=None):
    """Plain pages, with a description on the first."""
    first, *rest = frames
    return tiff_bytes([page(first, {DESCRIPTION: description}), *map(page, rest)])


def one_directory_bytes(frames, tags, order="<"):
    rest = frames[1:].astype(frames.dtype.newbyteorder(order)).tobytes()
    return tiff_bytes([page(frames[0], tags, order=order, tail=rest)], order)


def stk_bytes(frames, z_distance=(1, 2)):
    records = [struct.pack("<6I", *z_distance, 2460000, 10 * k, 0, 0) for k in range(len(frames))]
    # The settings point at the values that follow the file's header.
    settings = struct.pack("<10I", 3, 1, 4, 8, 5, 8, 6, 16, 49, 24)
    light = b"\0\0\0\0\x0e_IllumSetting_\2\0\0\0\2\4FITC\0"
    tags = {33628: Raw(4, 5, settings), 33629: Raw(5, len(frames), b"".join(records))}
    only = page(frames[0], tags, rows=4, tail=frames[1:].tobytes())
    return tiff_bytes([only], preamble=struct.pack("<3I", 13, 20, 3) + b"um\0\0" + light)


def lsm_bytes(stack, encode=bytes, compression=1, *, scan_type=6, yzt=None, positions=1):
    """`stack` is TZ, two channels, and YX. `yzt` gives the record other sizes than those."""
    times, slices, channels, height, width = stack.shape
    rows, slices, times = yzt or (height, slices, times)
    sizes = (width, rows, slices, channels, times, 2, 2, 2)
    record = struct.pack("<2I8i3d", 0x0400494C, 272, *sizes, 1e-7, 1e-7, 5e-7)
    record += struct.pack("<24xH18xId144x2I", scan_type, 12, 0.25, positions, 1)
    names = b"".join(struct.pack("<I", 4) + name for name in (b"Ch1\0", b"\xb5Ch\0"))
    table = struct.pack("<6I2I", 32 + len(names), 2, 2, 24, 32, 0, 0x0000FF, 0xFF8000) + names
    pages = []
    for frame in stack.reshape(-1, channels, height, width):
        tags = {
            HEIGHT: height,
            SAMPLES: channels,
            284: 2,
            COMPRESSION: compression,
            BITS: Raw(3, 2, struct.pack("<I", 8)),
            COUNTS: [frame[0].nbytes] * channels,
            34412: None if pages else Raw(1, len(record), record),
        }
        pages.append(page(frame.reshape(-1, width), tags, rows=height, encode=encode))
        pages.append(page(np.ones((2, 2), np.uint8), {SUBFILE: 1}))
    return tiff_bytes(pages, preamble=struct.pack("<2H", 16, 16) + table)


def micromanager_bytes(stack, acquired):
    """`stack` is TZCYX, and `acquired` lists each page's (t, z, c)."""
    summary = b'{"PixelSize_um": 0.65, "ChNames": ["DAPI", "GFP"], "ChColors": [-16776961, 65280]}'
    pages = [page(stack[place], {DESCRIPTION: "ImageJ=1.51\nimages=1"}) for place in acquired]
    size = len(tiff_bytes(pages[:1])) - 8
    start = 40 + len(summary)
    header = struct.pack(
        "<8I", 54773648, start + size * len(pages), 0, 0, 0, 0, 2355492, len(summary)
    )
    index = [
        struct.pack("<5I", c, z, t, 0, start + size * k) for k, (t, z, c) in enumerate(acquired)
    ]
    body = tiff_bytes(pages, preamble=header + summary)
    return body + struct.pack("<2I", 3453623, len(index)) + b"".join(index)


def ome_xml(*images, uuid=""):
    own = f' UUID="urn:uuid:{uuid}"' if uuid != "" else ""
    return f'<?xml version="1.0" encoding="UTF-8"?><OME{own}>{"".join(images)}</OME>'


def ome_image(frame, tiff_data="<TiffData/>", order="XYZCT", **sizes):
    sizes = {"X": frame.shape[1], "Y": frame.shape[0], "Z": 1, "C": 1, "T": 1} | sizes
    listed = " ".join(f'Size{axis}="{size}"' for axis, size in sizes.items())
    return f'<Image><Pixels DimensionOrder="{order}" {listed}>{tiff_data}</Pixels></Image>'


def ome_set(frames, names, metadata_file=None):
    """The contents by name of a set with one time point a file.

    Every file has the whole document, unless only `metadata_file` does.
    """
    data = "".join(
        f'<TiffData FirstT="{k}" IFD="0"><UUID FileName="{name}">urn:uuid:{k}</UUID></TiffData>'
        for k, name in enumerate(names)
    )
    image = ome_image(frames[0], data, T=len(frames))
    holder = names.index(metadata_file) if metadata_file in names else "companion"
    pointer = f'<BinaryOnly MetadataFile="{metadata_file}" UUID="urn:uuid:{holder}"/>'
    files = {
        name: pages_bytes(
            [frame], ome_xml(image if metadata_file in (None, name) else pointer, uuid=k)
        )
        for k, (name, frame) in enumerate(zip(names, frames, strict=True))
    }
    if metadata_file and metadata_file not in names:
        files[metadata_file] = ome_xml(image, uuid=holder).encode()
    return files
