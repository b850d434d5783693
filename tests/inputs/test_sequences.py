import resource

import numpy as np
import pytest
from support.programs import run
from support.tiff_builder import pages_bytes, tifffile_bytes


@pytest.fixture
def save_frames(save, noise):
    """Writes one frame under each name, and returns the frames."""

    def write(names):
        frames = noise(len(names), 3, 5)
        for name, frame in zip(names, frames, strict=True):
            save(pages_bytes([frame]), name)
        return frames

    return write


def test_natural_order(convert_on_each_route, save_frames, tmp_path):
    names = [f"Bild ü {k}.{'tif' if k % 2 else 'TIFF'}" for k in range(8, 13)]
    frames = save_frames(names)
    backwards = [tmp_path / name for name in reversed(names)]
    for inputs in [[tmp_path], [tmp_path / "Bild*"], backwards]:
        np.testing.assert_array_equal(convert_on_each_route(*inputs), frames)
    np.testing.assert_array_equal(convert_on_each_route(*backwards, "--keep-order"), frames[::-1])


def test_litter_is_skipped(reads, save, save_frames, tmp_path):
    frames = save_frames(["scan [1]/f0.tif", "scan [1]/f1.tif"])
    for name in ["._f0.tif", ".DS_Store", "Thumbs.db", "scan.log", "old.tif/f2.tif"]:
        save(b"litter", f"scan [1]/{name}")
    reads(frames, tmp_path / "scan [1]", axes="IYX")
    reads(frames, tmp_path / "scan [1]" / "f?.*")


def test_an_empty_file_is_named(convert, reads, save, save_frames, tmp_path):
    frames = save_frames(["f0.tif", "f1.tif"])
    save(b"", "f2.tif")
    assert "f2.tif is empty" in convert.refusal(tmp_path)
    reads(frames, tmp_path, "--salvage", warns="salvaged 2 whole frames")


def test_nothing_to_read(convert, tmp_path):
    assert "holds no TIFF" in convert.refusal(tmp_path)
    assert "no file matches" in convert.refusal(tmp_path / "*.tif")


GRID = [f"t{t}_z{z}" for t in range(3) for z in range(3)]


@pytest.mark.parametrize(
    ("stems", "named"),
    [
        (["f0", "f1", "f3"], "gap between f1.tif and f3.tif"),
        (["f0", "f5", "f15", "f20"], "gap between f5.tif and f15.tif"),
        (["f1", "f2", "f3", "f900"], "gap between f3.tif and f900.tif"),
        (["f0", "f01", "f1"], "repeats between f01.tif and f1.tif"),
        (["dark", "f0", "f1"], "dark.tif outside the sequence f0.tif to f1.tif"),
        (["f0", "f1", "f1 (copy)", "f2"], "f1 (copy).tif outside"),
        (GRID[:4] + GRID[5:], "gap between t1_z0.tif and t1_z2.tif"),
        (["f0_17ms", "f1_52ms", "f3_98ms"], "gap between f1_52ms.tif and f3_98ms.tif"),
        (["s1_0", "s1_1", "s1_2", "s1_3", "s2_9"], "gap between s1_3.tif and s2_9.tif"),
    ],
)
def test_gaps_and_strays(convert, reads, save_frames, tmp_path, stems, named):
    frames = save_frames([stem + ".tif" for stem in stems])
    assert named in convert.refusal(tmp_path)
    assert len(convert(tmp_path, "--allow-gaps")) == len(frames)


@pytest.mark.parametrize(
    "stems",
    [["f0", "f5", "f10"], GRID[:-1], ["f0_17ms", "f1_52ms", "f2_98ms"], ["blue", "Green", "red"]],
)
def test_what_is_no_gap(reads, save_frames, tmp_path, stems):
    reads(save_frames([stem + ".tif" for stem in stems]), tmp_path)


def test_unlabelled_pages_join(reads, save, noise, tmp_path):
    a = noise(8, 3, 5)
    for k, part in enumerate([pages_bytes(a[:2]), tifffile_bytes(a[2:7]), tifffile_bytes(a[7])]):
        save(part, f"f{k}.tif")
    reads(a, tmp_path, axes="IYX")


def test_labelled_files_stack_or_join(convert, reads, save, noise, tmp_path):
    a = noise(3, 2, 4, 3, 5)
    for k, part in enumerate(a):
        save(tifffile_bytes(part, imagej=True, metadata={"axes": "TCYX"}), f"f{k}.tif")
    reads(a, tmp_path, axes="ITCYX")
    reads(np.concatenate(a), tmp_path, "--join", "T", axes="TCYX")
    reads(np.concatenate(a, axis=1), tmp_path, "--join", "C", axes="TCYX")
    assert "has no axis Z" in convert.refusal(tmp_path, "--join", "Z", status=2)

    save(tifffile_bytes(a[0, 0], imagej=True, metadata={"axes": "CYX"}), "f3.tif")
    assert "f3.tif" in convert.refusal(tmp_path)
    reads(np.concatenate([*a, a[0, :1]]), tmp_path, "--join", "T", axes="TCYX")


def test_frames_that_differ_pack_in_file_order(convert, save, noise, tmp_path):
    frames = [noise(3, 5), noise(4, 2, dtype=np.uint8), noise(3, 5), noise(1, 9)]
    for k, frame in enumerate(frames):
        save(tifffile_bytes(frame), f"f{k}.tif")
    assert "f1.tif" in convert.refusal(tmp_path)
    ragged = np.load(convert.to_file("out.npz", tmp_path, "--pack", "ragged", "--dtype", "uint16"))
    np.testing.assert_array_equal(ragged["values"], np.concatenate(frames, axis=None))
    np.testing.assert_array_equal(ragged["shapes"], [frame.shape for frame in frames])


def test_more_files_than_descriptors(save_frames, tmp_path):
    frames = save_frames([f"in/f{k}.tif" for k in range(1500)])
    run(
        *("convert", tmp_path / "in", "-o", tmp_path / "out.npy", "--order", "YIX"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400)),
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), frames.transpose(1, 0, 2))
