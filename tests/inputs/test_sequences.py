import uuid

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


@pytest.mark.parametrize(
    "stems",
    [
        [f"tilt_{angle}" for angle in range(-30, 31, 10)],
        [f"tilt{angle:+}" for angle in range(-2, 3)],
        [f"tilt-{angle}" for angle in range(-2, 3)],
        [f"tilt_{k / 4 - 1}" for k in range(9)],
        [f"scan_-{k}" for k in range(1, 13)],
        ["p_0.25", "p_0.5"],
        [f"p_{k / 4:g}" for k in range(9)],
        [f"p_{round(k * 0.12, 2)}" for k in range(1500)],
        [f"p_{k * 0.12}" for k in range(40)],
        [f"p_{round(k / 7, 2)}" for k in range(30)],
        [f"p_{k * 0.3:.1f}" for k in range(5)],
        [f"v{major}.{minor}" for major in (1, 2) for minor in range(1, 13)],
        [f"2024.1.{day}" for day in range(8, 13)],
        [f"z{z / 4}_t{t}" for z in range(5) for t in range(2)],
        [f"scan_{round(k * 111.246 % 180, 3)}_{k:03}" for k in range(24)],
        [f"scan_{round(k * 111.246 % 180)}_{k:03}" for k in range(24)],
        [f"scan_{k * 111.246 % 180:07.3f}_{k:03}" for k in range(24)],
        [
            f"w{k}{lead}1562CF-BD52-4C90-A944-83185F26B372"
            for k, lead in enumerate(["40", "A9", "7F"])
        ],
    ],
    ids=lambda stems: stems[1],
)
def test_numbers_go_by_value(reads, save_frames, tmp_path, stems):
    reads(save_frames([stem + ".tif" for stem in stems]), tmp_path)


def test_globs_of_folders_and_arrays_go_by_value(reads, save_frames, noise, tmp_path):
    reads(save_frames([f"at_{k}/f.tif" for k in range(-2, 2)]), tmp_path / "at_*" / "f.tif")
    arrays = noise(4, 3, 5)
    for k, array in enumerate(arrays):
        np.save(tmp_path / f"p_{k / 4}.npy", array)
    reads(arrays, tmp_path / "*.npy")
    (tmp_path / "p_0.25.npy").rename(tmp_path / "p_1.0.npy")
    (tmp_path / "p_0.5.npy").rename(tmp_path / "p_0.25.npy")
    reads(arrays[[0, 2, 3, 1]], tmp_path / "*.npy", warns="between p_0.25.npy and p_0.75.npy")


def test_an_order_in_doubt(convert, reads, save_frames, tmp_path):
    names = ["p_1.125.tif", "p_1.25.tif", "p_1.5.tif"]
    frames = save_frames(names)
    message = convert.refusal(tmp_path)
    assert "--pattern" in message
    assert "--keep-order" in message
    reads(frames, *(tmp_path / name for name in names), "--keep-order", "--allow-gaps")
    reads(frames, tmp_path, "--pattern", "p_{I:number}.tif", "--allow-gaps")


def test_a_gap_among_signs_and_guids(convert, save_frames, tmp_path):
    save_frames([f"a/tilt_{angle}.tif" for angle in (-20, -10, 10, 20)])
    assert "between tilt_-10.tif and tilt_10.tif" in convert.refusal(tmp_path / "a")
    save_frames([f"b/w{k}{k}01562CF-BD52-4C90-A944-83185F26B37{k}.tif" for k in (1, 2, 4)])
    assert "gap between w2" in convert.refusal(tmp_path / "b")


DYED = [f"e_{dye}_z{z}" for dye in ("Cy5", "DAPI", "GFP") for z in range(3)]
PLATE = [f"A{c}Z{z}C{c}" for c in (1, 2) for z in range(1, 7)]


@pytest.mark.parametrize(
    ("stems", "warns"),
    [
        (DYED, None),
        (DYED[:-1], None),
        (DYED[1:], "before e_Cy5_z1.tif"),
        (DYED[:5] + DYED[6:], "after e_DAPI_z1.tif and before e_GFP_z0.tif"),
        (PLATE, None),
        (PLATE[:2] + PLATE[3:10] + PLATE[11:], "grid with holes"),
        (
            [f"{kind}_{k}" for kind in ("dark", "tomo") for k in range(3)],
            "dark_0.tif to dark_2.tif",
        ),
        (["a_0", "a_1", "b_0", "b_1", "c_0", "c_1", "c_2", "c_3"], "several sequences"),
        (["B02_z0", "B02_z1", "C02_z0", "C02_z1", "DC_sCMOS #1_CAM1"], "DC_sCMOS #1_CAM1.tif"),
        ([f"p_{k * 0.12:.2f}" for k in range(60) if k != 9], "between p_0.96.tif and p_1.20.tif"),
    ],
)
def test_doubts_keep_the_array(reads, save_frames, tmp_path, stems, warns):
    frames = save_frames([stem + ".tif" for stem in stems])
    reads(frames, tmp_path, warns=warns)
    reads(frames, tmp_path, "--allow-gaps")


def test_a_glob_or_list_with_a_gap(reads, save_frames, tmp_path):
    names = ["f0.tif", "f1.tif", "f3.tif"]
    frames = save_frames(names)
    for inputs in [[tmp_path / "f*"], [tmp_path / name for name in names]]:
        reads(frames, *inputs, warns="gap between f1.tif and f3.tif")
        reads(frames, *inputs, "--allow-gaps")
    reads(frames[[1, 0, 1]], *(tmp_path / names[k] for k in (1, 0, 1)), "--keep-order")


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
        limit="--nofile=400",
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), frames.transpose(1, 0, 2))


GUIDS = [uuid.uuid5(uuid.NAMESPACE_OID, str(k)) for k in range(3)]


@pytest.mark.parametrize(
    ("names", "warns"),
    [
        ([f"p_{w}_w1{GUIDS[k]}" for k, w in enumerate(["B02", "B03", "B07"])], 1),
        ([f"e_{seconds}" for seconds in (0.1, 0.2, 0.5, 1, 2, 5)], 1),
        ([f"i_{100 + k * 37 // 100}.{k * 370 % 1000}" for k in range(30)], 0),
        ([f"2024-03-04_09-{10 + s // 60}-{s % 60:02}" for s in range(40, 340, 10)], 0),
        ([f"tilt_{angle}_{k}" for k, angle in enumerate([0, 3, -3, 6, -6])], 0),
        (["gain_0", "gain_1", "proj_0", "proj_1"], 1),
    ],
)
def test_folders_that_keep_their_order(convert, save_frames, tmp_path, names, warns):
    frames = save_frames([f"in/{name}.tif" for name in names])
    np.testing.assert_array_equal(convert(tmp_path / "in"), frames)
    assert len(convert.report["warnings"]) == warns


def test_a_dotted_counter_with_a_gap(reads, save_frames, tmp_path):
    frames = save_frames([f"scan1.{k}.tif" for k in range(1, 25) if k != 7])
    reads(frames, tmp_path, "--allow-gaps")


def test_an_instrument_that_skips_a_whole_time_point(reads, save_frames, tmp_path):
    frames = save_frames([f"r02c03f01p01-ch1sk{t}fk1fl1.tiff" for t in (1, 3)])
    reads(frames, tmp_path, "--axes", "auto", warns="skip numbers along T")


def test_channels_that_may_be_mixed_up(convert, save_frames, tmp_path):
    save_frames([f"in/r_w{w}_t{t}.tif" for w in ("1DAPI", "2GFP") for t in (1, 2)])
    save_frames(["swapped/f_w1GFP.tif", "swapped/f_w2DAPI.tif", "dark/d_c0.tif", "dark/d_c1.tif"])
    save_frames([f"words/img_t{t}_{dye}.tif" for t in (0, 1) for dye in ("DAPI", "GFP")])
    for folder, flags, text in [
        ("in", ["--axes", "auto", "--flat", tmp_path / "swapped"], "'GFP' goes with"),
        ("in", ["--pattern", "r_w{C:name}_t{T}.tif", "--dark", tmp_path / "dark"], "mixes them"),
        ("words", ["--select", "C=0"], "{C:name}"),
    ]:
        convert(tmp_path / folder, *flags)
        assert text in " ".join(convert.report["warnings"])


def test_thousands_of_files_keep_their_order_and_first_error(convert, save, tmp_path):
    frames = np.arange(2600, dtype=np.uint16).reshape(-1, 1, 1).repeat(2, axis=2)
    for number, frame in enumerate(frames):
        save(pages_bytes([frame]), f"f{number}.tif")
    np.testing.assert_array_equal(convert(tmp_path), frames)
    (tmp_path / "f2300.tif").write_bytes(pages_bytes(frames[2300:2302]))
    np.testing.assert_array_equal(convert(tmp_path), np.insert(frames, 2301, frames[2301], axis=0))
    for number in (2400, 2401, 2500):
        save(b"", f"f{number}.tif")
    assert "f2400.tif is empty" in convert.refusal(tmp_path)
