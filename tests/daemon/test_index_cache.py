"""Indexes are cached within a size, and never give the pixels of files that have changed."""

import os
import shutil

import numpy as np
import pytest
from support.shared_disk import disk
from support.wire import refusal


def frame(index):
    return {"select": [{"axis": "I", "index": index}]}


@pytest.fixture
def scan(save, tmp_path):
    return tmp_path / "scan", [save(f"scan/f{number}.tif", (8, 9)) for number in range(40)]


def test_a_rewritten_file_of_the_same_size(wire, save, tmp_path):
    path = tmp_path / "a.tif"
    save("a.tif", (4, 6))
    version = wire.read(path).header.version
    assert wire.inspect(path).version == version
    pixels = save("a.tif", (6, 4))
    assert refusal(wire.read, path, version=version)[:2] == ("ABORTED", "INPUT_CHANGED")
    np.testing.assert_array_equal(wire.read(path).array(), pixels)


def test_a_sequence_that_grows_or_shifts(wire, save, scan):
    folder, frames = scan
    np.testing.assert_array_equal(wire.read(folder).array(), frames)
    frames.append(save("scan/f40.tif", (8, 9)))
    np.testing.assert_array_equal(wire.read(folder).array(), frames)
    frames[3:4] = save("scan/f3.tif", (2, 8, 9))
    np.testing.assert_array_equal(wire.read(folder, conversion=frame(30)).array(), frames[30])


@pytest.mark.parametrize("change", ["rewrite", "replace", "remove"])
def test_a_version_gives_its_own_pixels_or_fails(wire, save, scan, change):
    folder, frames = scan
    version = wire.read(folder).header.version
    if change != "rewrite":
        (folder / "f7.tif").unlink()
    if change != "remove":
        save("scan/f7.tif", (8, 9))
    # That this succeeds shows that the index was cached.
    reply = wire.read(folder, conversion=frame(30), version=version)
    np.testing.assert_array_equal(reply.array(), frames[30])
    found = refusal(wire.read, folder, conversion=frame(7), version=version)
    assert found[1] == "INPUT_CHANGED" and "f7.tif" in found[2]


@pytest.mark.parametrize("habits", ["", "inodes"])
def test_a_version_outlasts_its_index_but_not_a_swap(start, scan, habits):
    folder, frames = scan
    for path in folder.iterdir():
        os.utime(path, ns=(0, 10**18))
    wire = start("--index-cache", "0", env=disk(habits)).wire
    version = wire.inspect(folder).version
    if not habits:
        (folder / "f1.tif").chmod(0o600)
    np.testing.assert_array_equal(wire.read(folder, version=version).array(), frames)
    for old, new in [("f1", "spare"), ("f2", "f1"), ("spare", "f2")]:
        (folder / f"{old}.tif").rename(folder / f"{new}.tif")
    assert refusal(wire.read, folder, version=version)[1] == "INPUT_CHANGED"


def test_the_version_covers_the_dark(wire, save, tmp_path):
    save("a.tif")
    save("dark.tif")
    inputs = {"stack": [str(tmp_path / "a.tif")], "dark": [str(tmp_path / "dark.tif")]}
    version = wire.inspect("", inputs=inputs).version
    save("dark.tif")
    assert refusal(wire.read, "", inputs=inputs, version=version)[1] == "INPUT_CHANGED"


def test_read_options_are_part_of_the_key(wire, scan):
    folder, frames = scan
    inputs = {"stack": [str(folder / "f2.tif"), str(folder / "f1.tif")]}
    np.testing.assert_array_equal(wire.read("", inputs=inputs).array(), frames[1:3])
    kept = wire.read("", inputs=inputs, read={"keep_order": True})
    np.testing.assert_array_equal(kept.array(), frames[2:0:-1])


def misses(daemon):
    return daemon.metric('index_lookups_total{result="miss"}')


def copies_of(path, count):
    copies = [path.with_stem(f"copy{number}") for number in range(count)]
    for copy in copies:
        shutil.copy2(path, copy)
    return copies


def test_a_thousand_stacks_in_turn_are_indexed_once(start, save, tmp_path):
    pixels = save("a.tif", (5, 8, 9))
    stacks, daemon = copies_of(tmp_path / "a.tif", 1000), start("--quiet")
    for index in (1, 3):
        for stack in stacks:
            reply = daemon.wire.read(stack, conversion=frame(index))
            np.testing.assert_array_equal(reply.array(), pixels[index])
        assert misses(daemon) == 1000
    assert daemon.metric('index_lookups_total{result="hit"}') == 1000


def test_strip_tables_count_and_the_least_recently_used_go(start, save, tmp_path):
    save("a.tif", (8, 800, 4), compression="lzw", rowsperstrip=1)
    table_bytes = 8 * 800 * 16
    stacks, daemon = copies_of(tmp_path / "a.tif", 5), start("--index-cache", "450K")
    for stack in [*stacks[:4], stacks[0], stacks[4]]:
        daemon.wire.inspect(stack)
    assert misses(daemon) == 5
    assert 4 * table_bytes < daemon.metric("index_cache_bytes") <= 450 * 1024
    for stack in [stacks[0], *stacks[2:]]:
        daemon.wire.inspect(stack)
    assert misses(daemon) == 5
    daemon.wire.inspect(stacks[1])
    assert misses(daemon) == 6


@pytest.mark.parametrize(("size", "expected"), [("100", 2), ("0", 4)])
def test_two_indexes_of_any_size_are_kept_unless_the_size_is_0(
    start, save, tmp_path, size, expected
):
    save("a.tif")
    daemon = start(env=os.environ | {"RESTRIDE_INDEX_CACHE": size})
    for stack in copies_of(tmp_path / "a.tif", 2) * 2:
        daemon.wire.inspect(stack)
    assert misses(daemon) == expected


def test_an_averaged_flat_is_kept_until_its_files_change(wire, save, tmp_path):
    stack, flats = save("a.tif", (4, 20, 30)), save("flat.tif", (8, 20, 30))
    inputs = {"stack": [str(tmp_path / "a.tif")], "flat": [str(tmp_path / "flat.tif")]}

    def read(index):
        reply = wire.read("", inputs=inputs, conversion=frame(index))
        gain = np.maximum(flats.sum(0).astype(np.float32) / np.float32(8), np.float32(1e-6))
        np.testing.assert_array_equal(reply.array(), stack[index] / gain)
        return reply.summary.bytes_read

    assert read(0) == stack[0].nbytes + flats.nbytes
    assert read(1) == stack[1].nbytes
    flats = save("flat.tif", (8, 20, 30))
    assert read(1) == stack[1].nbytes + flats.nbytes
    # As `cp -p` leaves it.
    before = (tmp_path / "flat.tif").stat()
    flats = save("flat.tif", (8, 20, 30))
    os.utime(tmp_path / "flat.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(1) == stack[1].nbytes + flats.nbytes
