"""Cut-off files, and headers that no honest writer makes."""

import functools
import os
import struct

import imagecodecs
import numpy as np
import pytest
from support import tiff_builder as tiff
from support.programs import BIN, run
from support.tiff_builder import page, pages_bytes, tiff_bytes, tifffile_bytes

LAYOUTS = {
    "pages": pages_bytes,
    "libtiff": lambda a: imagecodecs.tiff_encode(a, photometric="minisblack", compression="lzw"),
    "tiles": lambda a: tifffile_bytes(a, tile=(16, 16), bigtiff=True),
    "shaped": tifffile_bytes,
    "shaped-one-directory": lambda a: tifffile_bytes(a, truncate=True),
    "imagej": lambda a: tifffile_bytes(a, imagej=True, metadata={"axes": "ZYX"}),
    "imagej-one-directory": lambda a: tifffile_bytes(a, imagej=True, truncate=True),
    "ome": lambda a: tifffile_bytes(a, ome=True, metadata={"axes": "TYX"}),
    "stk": tiff.stk_bytes,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_cut_anywhere_is_truncated(save, noise, tmp_path, layout):
    whole = LAYOUTS[layout](noise(5, 6, 7))
    # tifffile leaves up to 16 unused bytes after its last directory.
    lengths = range(1, len(whole) - 16, 5)
    for length in lengths:
        save(whole[:length], f"in/{length}.tif")
    done = run("batch", tmp_path / "in", "-o", tmp_path / "out", "--backend", "cpu", check=False)
    for length in lengths:
        assert f"/{length}.tif is truncated" in done.stderr
    assert not list(tmp_path.glob("out/*.npy"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_salvage_keeps_the_whole_frames(convert, reads, save, noise, layout):
    a = noise(5, 64, 64)
    whole = LAYOUTS[layout](a)
    path = save(whole[: len(whole) * 7 // 10])
    assert "in.tif is truncated" in (message := convert.refusal(path))
    assert "page" in message
    assert message.count("--salvage") == 1
    reads(a[:3], path, "--salvage", axes="IYX", warns="salvaged 3 whole frames")


def test_nothing_to_salvage(convert, save, noise):
    assert "no whole frame" in convert.refusal(save(pages_bytes(noise(1, 9, 9))[:-1]), "--salvage")


def test_files_that_are_no_tiff(convert, save, tmp_path):
    assert "No such file" in convert.refusal(tmp_path / "absent.tif")
    assert "in.tif is empty" in convert.refusal(save(b""))
    assert "in.tif is not a TIFF" in convert.refusal(save(b"\x89PNG\r\n\x1a\n" + bytes(50)))


def test_a_loop_of_directories(convert, reads, save, noise):
    a = noise(3, 5, 7)
    path = save(tiff_bytes(list(map(page, a)), last_link=8))
    assert "loops back" in convert.refusal(path)
    reads(a, path, "--salvage", warns="salvaged 3")


def test_offsets_that_wrap_at_4_gib(convert, save, noise):
    a = noise(5, 7)
    path = save(tiff_bytes([page(a, {tiff.OFFSETS: 0xFFFFFF00}), page(a, {tiff.OFFSETS: 400})]))
    with path.open("r+b") as file:
        file.truncate((1 << 32) + 1000)
    assert "beyond the 4 GiB" in convert.refusal(path)
    path.unlink()


def save_wrapped(path, frames, directories, pixels):
    """A sparse classic TIFF with its directories and pixels at these offsets, two strips a page."""

    def stored(*offsets):
        return struct.pack(f"<{len(offsets)}I", *(offset % (1 << 32) for offset in offsets))

    with path.open("wb") as file:
        file.write(b"II*\0" + stored(directories[0]))
        links = [*directories[1:], 0]
        for frame, at, link, start in zip(frames, directories, links, pixels, strict=True):
            half = frame.nbytes // 2
            tags = page(frame, rows=len(frame) // 2).tags
            table = at + 6 + 12 * (len(tags) + 2)
            tags[tiff.OFFSETS] = tiff.Raw(4, 2, stored(table))
            tags[tiff.COUNTS] = tiff.Raw(3, 2, struct.pack("<2H", half, half))
            file.seek(at)
            file.write(tiff_bytes([tiff.Page(tags)])[8:-4] + stored(link, start, start + half))
            file.seek(start)
            file.write(frame.tobytes())
    return path


GIB = 1 << 30
SPACED = [8 + k * (GIB + 1000) for k in range(10)]
WRAPPED = {
    "directories-first": (SPACED, [at + 200 for at in SPACED]),
    "pixels-first": ([at + 200 for at in SPACED], SPACED),
    "directories-at-the-start": ([8 + 200 * k for k in range(10)], [at + 4000 for at in SPACED]),
    "directories-at-the-end": ([11 * GIB + 200 * k for k in range(10)], SPACED),
    "onto-earlier-pages": ([8 + k * GIB for k in range(10)], [208 + k * GIB for k in range(10)]),
    "onto-zero": ([k * GIB for k in range(1, 11)], [200 + k * GIB for k in range(1, 11)]),
    "inside-a-page": ([k * GIB - 230 for k in range(1, 11)], [k * GIB - 30 for k in range(1, 11)]),
}


@pytest.mark.parametrize("layout", WRAPPED)
def test_wrapped_offsets_of_evenly_spaced_pages(convert, reads, tmp_path, noise, layout):
    a = noise(10, 6, 7)
    directories, pixels = WRAPPED[layout]
    path = save_wrapped(tmp_path / "in.tif", a, directories, pixels)
    reads(a, path, axes="IYX", warns="wrap at 4 GiB")
    os.truncate(path, max(directories[7], pixels[7]) + 1)
    assert "truncated" in convert.refusal(path)
    save_wrapped(path, a, directories, [at + 400 * (k == 5) for k, at in enumerate(pixels)])
    assert "offsets wrap" in convert.refusal(path)
    reads(a[:5], path, "--salvage", "--select", "I=:5", warns="salvaged 5 whole frames")
    path.unlink()


def test_a_broken_tag_that_nothing_needs(reads, save, noise):
    a = noise(2, 5, 7)
    for tag in (305, 65000):
        broken = {tag: tiff.Raw(2, 5000, struct.pack("<I", 100))}
        reads(a, save(tiff_bytes([page(frame, broken) for frame in a])))
    reads(a[0], save(tiff_bytes([page(a[0], {330: 1 << 30})])))


def test_a_value_that_the_end_of_the_file_cuts(convert, reads, save, noise):
    a = noise(5, 7)

    def cut_in(tag):
        def ending_at(size):
            return tiff_bytes([page(a, {tag: tiff.Raw(2, 50, struct.pack("<I", size))})])

        return save(ending_at(len(ending_at(0))) + b"the start of it")

    assert "in.tif is truncated" in convert.refusal(cut_in(305))
    assert "in.tif is truncated" in convert.refusal(cut_in(330))
    reads(a, cut_in(65000), warns="may be truncated")


def test_only_a_split_export_may_link_to_its_end(convert, reads, save, noise):
    a = noise(4, 5, 7)

    def part(frames, version="", linked=True):
        text = f"ImageJ={version}\nhyperstack=true\nimages=6\nchannels=2\nslices=3\nframes=1"
        pages = [page(frame, {tiff.DESCRIPTION: text}) for frame in frames]
        return save(tiff_bytes(pages, last_link=len(tiff_bytes(pages)) * linked))

    reads(a[0], part(a[:1]), warns="does not account")
    reads(a[0], part(a[:1], linked=False), warns="does not account")
    reads(a[:3], part(a[:3]), axes="IYX", warns="does not account")
    assert "truncated" in convert.refusal(part(a))
    assert "truncated" in convert.refusal(part(a[:3], version="1.54f"))


def test_salvage_leaves_out_a_page_that_is_being_written(reads, save, noise):
    a = noise(3, 6, 7)
    pages = [page(frame, rows=2) for frame in a]
    whole = tiff_bytes(pages)
    start = len(tiff_bytes(pages[:2]))
    pages[2].chunks[1:] = [None, None]
    stages = [whole[: start + 30], whole[:-10], whole[:start] + bytes(500), tiff_bytes(pages)]
    for stage in stages:
        reads(a[:2], save(stage), "--salvage", warns="salvaged 2 whole frames")


def test_lsm_offsets_are_unwrapped(reads, save, noise):
    a = noise(2, 5, 7)
    record = tiff.Raw(1, 40, struct.pack("<10I", 0x0400494C, 40, 7, 5, 2, 1, 1, 2, 0, 0))
    offsets = [0xFFFFFF00, (1 << 32) + 400]
    pages = [page(a[0] * 0, {tiff.OFFSETS: at % (1 << 32), 34412: record}) for at in offsets]
    path = save(tiff_bytes(pages), "in.lsm")
    with path.open("r+b") as file:
        for frame, offset in zip(a, offsets, strict=True):
            file.seek(offset)
            file.write(frame.tobytes())
    reads(a, path, axes="ZYX")
    path.unlink()


def shared_tables():
    """Thousands of directories that all point at one long table."""
    count = 200_000
    table = tiff.Raw(1, count, struct.pack("<I", 8))
    tags = {tiff.HEIGHT: count, tiff.OFFSETS: table, tiff.COUNTS: table}
    return tiff_bytes([page(np.zeros((1, 1), np.uint8), tags)] * 3000, preamble=b"\x08" * count)


def one_page(tags):
    return lambda: tiff_bytes([page(np.zeros((4, 4), np.uint16), tags)])


HUGE = 0xFFFFFFFF
VAST = {tiff.WIDTH: 1 << 20, tiff.HEIGHT: 1 << 20, tiff.ROWS_PER_STRIP: HUGE}
ABSURD = {
    "size": (one_page({tiff.WIDTH: HUGE, tiff.HEIGHT: HUGE}), "impossible size"),
    "no-width": (one_page({tiff.WIDTH: 0}), "missing or 0"),
    "strips": (one_page({tiff.HEIGHT: HUGE}), "lists 1 of its"),
    "bomb": (one_page(VAST | {tiff.COMPRESSION: 5}), "cannot decode to"),
    "pixels": (one_page(VAST | {tiff.COUNTS: 0}), "truncated"),
    "table": (one_page({tiff.HEIGHT: HUGE, tiff.OFFSETS: tiff.Raw(4, HUGE, b"\x08")}), "truncated"),
    "text": (one_page({tiff.DESCRIPTION: tiff.Raw(2, HUGE, b"\x08")}), "truncated"),
    "imagej": (one_page({tiff.DESCRIPTION: f"ImageJ=1\nimages={1 << 62}"}), "truncated"),
    "ome": (
        one_page({tiff.DESCRIPTION: tiff.ome_xml(tiff.ome_image(np.empty((4, 4)), T=1 << 50))}),
        "and 1 are stored",
    ),
    "entries": (lambda: b"II+\0\x08\0\0\0" + struct.pack("<2Q", 16, 1 << 63), "no valid directory"),
    "shared-tables": (shared_tables, "overlap"),
    "npy": (lambda: b"\x93NUMPY\x02\0\xff\xff\xff\xff{", "metadata limit"),
}


@functools.cache
def is_sanitized():
    """Sanitizers reserve terabytes, so they cannot start under a cap on memory."""
    return b"san_init" in (BIN / "restride").read_bytes()


@pytest.mark.parametrize("kind", ABSURD)
def test_absurd_headers_cost_little(save, kind):
    limit = "--cpu=5" if is_sanitized() else f"--cpu=5 --data={256 << 20}"
    make, message = ABSURD[kind]
    done = run("info", save(make()), check=False, limit=limit)
    assert done.returncode == 1
    assert message in done.stderr
