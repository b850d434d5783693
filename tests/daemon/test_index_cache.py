"""A cached index never gives the pixels of files that have changed."""

import numpy as np
import pytest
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
