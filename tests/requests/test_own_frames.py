"""Darks and flats that the stack's own input holds."""

import h5py
import numpy as np
import pytest
import tifffile
from support.programs import run


def corrected(frames, darks, flats):
    dark, flat = darks.mean(0, dtype="f8"), flats.mean(0, dtype="f8")
    return (frames - dark) / (flat - dark)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-6, atol=2e-6)


@pytest.fixture
def scan(rng):
    """Three darks, ten projections and four flats."""
    spans = [(0, 99, 3), (500, 3000, 10), (4000, 5000, 4)]
    return np.concatenate([rng.integers(low, high, (n, 9, 14), "u2") for low, high, n in spans])


def save(path, array):
    if path.suffix == ".tif":
        tifffile.imwrite(path, array, photometric="minisblack", compression="lzw", metadata=None)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=array, chunks=(2, 4, 8), compression="gzip")
    else:
        np.save(path, np.asfortranarray(array) if path.stem == "fortran" else array)
    return path


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.npy", "fortran.npy"])
def test_ranges_count_before_the_selection(convert_on_each_route, tmp_path, scan, name):
    flags = ["--dark", "@1:3", "--flat", "@-4:", "--select", "I=3:-4,Y=::-2"]
    actual = convert_on_each_route(save(tmp_path / name, scan), *flags)
    assert_close(actual, corrected(scan[3:-4], scan[1:3], scan[-4:])[:, ::-2])


@pytest.mark.parametrize("memory", ["64K", "1G"])
def test_ranges_count_after_regrouping(convert_on_each_device, tmp_path, rng, memory):
    frames = rng.integers(0, 4000, (7, 2, 9, 14), "u2")
    path = save(tmp_path / "a.tif", frames.reshape(14, 9, 14))
    flags = ["--axes", "T,C=2", "--dark", "@5", "--select", "C=1", "--memory", memory]
    assert_close(convert_on_each_device(path, *flags), frames[:, 1] - frames[5, 1].astype("f4"))


def test_a_daemon_keeps_ranges_and_versions_apart(convert_on_each_route, tmp_path, scan):
    for frames in (scan, scan[::-1] + 1):
        path = save(tmp_path / "a.tif", frames)
        for first in (0, 1, 0):
            actual = convert_on_each_route(path, "--dark", f"@{first}:{first + 2}")
            assert_close(actual, frames - frames[first : first + 2].mean(0))


def test_each_series_has_its_own_range(convert_on_each_route, tmp_path, scan):
    series = [scan[:5], scan[8:, :7]]
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for frames in series:
            file.write(frames, metadata={"axes": "TYX"})
    flags = ["--series", "all", "--dark", "@:2"]
    output = convert_on_each_route.to_file("out.ome.tif", tmp_path / "a.ome.tif", *flags)
    for index, frames in enumerate(series):
        assert_close(tifffile.imread(output, series=index), frames - frames[:2].mean(0))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--dark", "@30:40"], "takes no frame"),
        (["--dark", "@0:6:2"], "is not a range"),
        (["--dark", "@"], "is not a range"),
        (["--flat", "@:2", "--flat", "@-2:"], "--flat-after"),
        (["--axes", "C=17", "--dark", "@0:2"], "must number frames"),
        (["--dark", "auto"], "DXchange or NXtomo"),
    ],
)
def test_senseless_words_are_refused(convert_on_each_route, tmp_path, scan, flags, cause):
    path = save(tmp_path / "a.tif", scan)
    assert cause in convert_on_each_route.refusal(path, *flags, status=2)


def test_a_folder_named_auto_is_still_a_folder(convert, tmp_path, scan):
    (tmp_path / "auto").mkdir()
    save(tmp_path / "auto" / "dark.tif", scan[:3])
    save(tmp_path / "a.tif", scan)
    done = convert.run("a.tif", "--dark", "auto", "-o", "out.npy", cwd=tmp_path)
    assert "folder of that name" in done.stderr
    assert_close(np.load(tmp_path / "out.npy"), scan - scan[:3].mean(0))


@pytest.mark.parametrize("inside", ["", "::/exchange/data"])
def test_dxchange_gives_its_own(convert_on_each_route, tmp_path, scan, inside):
    save(tmp_path / "darks.h5", scan[:3])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["exchange/data"], file["exchange/data_white"] = scan[3:-4], scan[-4:]
        file["exchange/data_dark"] = h5py.ExternalLink("darks.h5", "/data")
    actual = convert_on_each_route(f"{tmp_path}/a.h5{inside}", "--dark", "auto", "--flat", "auto")
    assert_close(actual, corrected(scan[3:-4], scan[:3], scan[-4:]))


def write_nxtomo(path, frames, keys):
    with h5py.File(path, "w") as file:
        file["entry/instrument/detector/data"] = frames
        file["entry/instrument/detector/image_key"] = keys
    return path


def test_nxtomo_gives_its_own(convert_on_each_route, tmp_path, scan):
    order = [0, 13, 14, 1, *range(3, 13), 15, 2, 16]
    keys = np.array([2] * 3 + [0] * 9 + [3] + [1] * 4)[order]
    path = write_nxtomo(tmp_path / "a.nx", scan[order], keys)
    actual = convert_on_each_route(path, "--dark", "auto", "--flat", "auto")
    assert_close(actual, corrected(scan[3:12], scan[:3], scan[-4:]))


def test_alignment_frames_are_no_projections(convert, tmp_path, scan):
    control = np.array([1] * 3 + [0] * 9 + [1] * 3 + [-1] * 2)
    path = write_nxtomo(tmp_path / "a.nx", scan, np.maximum(control, 0))
    with h5py.File(path, "a") as file:
        file["entry/instrument/detector/image_key_control"] = control
    assert_close(convert(path), scan[3:12])
    drifting = convert(path, "--flat", "auto", "--flat-after", "auto")
    assert_close(drifting[-1], scan[11] / scan[12:15].mean(0))


def test_a_scan_with_no_darks_says_so(convert, tmp_path, scan):
    path = write_nxtomo(tmp_path / "a.nx", scan, [0] * 13 + [1] * 4)
    assert "finds no darks" in convert.refusal(path, "--dark", "auto", status=2)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["exchange/data"] = scan
    assert "/exchange/data_dark" in convert.refusal(tmp_path / "b.h5", "--dark", "auto", status=2)


def test_a_range_may_avoid_an_absent_plane(convert, tmp_path, scan):
    for index in 0, 1, 2, 4:
        save(tmp_path / f"t{index}.tif", scan[index])
    flags = [tmp_path, "--pattern", "t{T}.tif", "--select", "T=4"]
    assert_close(convert(*flags, "--dark", "@0:2"), scan[4] - scan[:2].mean(0))
    assert "absent plane" in convert.refusal(*flags, "--dark", "@2:4", status=1)


def test_linked_darks_are_inputs_too(convert, tmp_path, scan):
    def save_darks(darks):
        with h5py.File(tmp_path / "darks.h5", "w") as file:
            file["darks"] = darks

    with h5py.File(path := tmp_path / "scan.h5", "w") as file:
        file["exchange/data"] = scan[3:13]
        file["exchange/data_dark"] = h5py.ExternalLink("darks.h5", "/darks")
    assert_close(convert(path), scan[3:13])
    for darks in scan[:3], scan[:2]:
        save_darks(darks)
        run("batch", path, "--dark", "auto", "--resume", "-o", tmp_path / "out")
        assert_close(np.load(tmp_path / "out/scan.npy"), scan[3:13] - darks.mean(0))
    done = convert.run(
        path, "--dark", "auto", "--overwrite", "-o", tmp_path / "darks.h5", check=False
    )
    assert "never overwritten" in done.stderr
