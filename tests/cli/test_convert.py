import io
import json
import zipfile

import numpy as np
import pytest
import scipy.sparse
import tifffile
from support.programs import run


@pytest.mark.parametrize("layout", ["c", "f"])
def test_npy_and_its_report(convert_on_each_route, scan, pixels, layout):
    result = convert_on_each_route(scan, "--order", "YIX", "--layout", layout, "--sync")
    expected = np.asarray(pixels.transpose(1, 0, 2), order=layout.upper())
    np.testing.assert_array_equal(result, expected)
    report = convert_on_each_route.report
    assert result.strides == expected.strides == tuple(report["strides"])
    assert (report["shape"], report["dtype"], report["axes"]) == ([23, 5, 37], "uint16", "YIX")
    assert report["backend"] in ("cpu", "cuda")
    assert report["seconds"] > 0
    assert report["warnings"] == []


@pytest.mark.parametrize(("select", "index"), [("I=1,Y=2", (1, 2)), ("I=1,Y=2,X=3", (1, 2, 3))])
@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_vectors_and_scalars(convert, scan, pixels, select, index, name):
    loaded = np.load(convert.to_file(name, scan, "--select", select))
    result = loaded["data"] if name == "a.npz" else loaded
    np.testing.assert_array_equal(result, pixels[index], strict=True)


@pytest.mark.parametrize("arguments", [["a.raw"], ["a.BIN"], ["a.npy", "--format", "raw"]])
def test_raw(convert, scan, pixels, arguments):
    assert convert.to_file(*arguments, scan).read_bytes() == pixels.tobytes()


def test_the_name_picks_ome_zarr_also_with_format(convert, scan, pixels):
    output = convert.to_file("a.ome.zarr", scan, "--format", "zarr")
    assert json.loads((output / "zarr.json").read_text())["attributes"]["ome"]["version"] == "0.5"


def test_aligned_rows(convert_on_each_route, scan, pixels):
    output = convert_on_each_route.to_file("a.raw", scan, "--row-align", 64)
    assert output.read_bytes() == np.pad(pixels, [(0, 0), (0, 0), (0, 27)]).tobytes()
    assert convert_on_each_route.report["strides"] == [23 * 128, 128, 2]


def test_standard_output(convert_on_each_route, scan, write_stack):
    expected = write_stack(scan, (30, 300, 301)).transpose()
    command = ["convert", scan, "--order", "XYI", "-o", "-", *convert_on_each_route.route_flags]
    np.testing.assert_array_equal(np.load(io.BytesIO(run(*command, text=False).stdout)), expected)
    assert run(*command, "--format", "raw", text=False).stdout == expected.tobytes()


def test_dry_run(tmp_path, scan, pixels):
    done = run("convert", scan, "-o", tmp_path / "a.npy", "--dtype", "float32", "--dry-run")
    assert "float32 IYX (5 x 23 x 37), 16.62 KiB" in done.stdout
    assert list(tmp_path.iterdir()) == [scan]


def test_warnings_outlast_quiet(tmp_path, scan, pixels):
    done = run("convert", scan, "-o", tmp_path / "a.npy", "--dtype", "uint8", "--quiet", "--json")
    (warning,) = json.loads(done.stdout)["warnings"]
    assert done.stderr == f"restride: warning: {warning}\n"


def test_a_request_that_does_not_fit_shows_the_stack(convert_on_each_route, scan, pixels):
    assert "IYX (5 x 23 x 37)" in convert_on_each_route.refusal(scan, "--order", "YX", status=2)


def test_ome_siblings_come_along(convert_on_each_route, tmp_path, write_ome_set):
    expected = write_ome_set(tmp_path / "a.ome.tif", tmp_path / "b.ome.tif")
    np.testing.assert_array_equal(convert_on_each_route(tmp_path / "b.ome.tif"), expected)


def checked_members(path):
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
    return dict(np.load(path))


def test_dense_npz_from_blocks_in_any_order(convert_on_each_route, scan, write_stack):
    pixels = write_stack(scan, (40, 300, 512))
    flags = ["--order", "YIX", "--name", "größe", "--memory", "8M"]
    members = checked_members(convert_on_each_route.to_file("a.npz", scan, *flags))
    assert list(members) == ["größe"]
    np.testing.assert_array_equal(members["größe"], pixels.transpose(1, 0, 2))


def test_ragged_npz(convert_on_each_route, scan, rng):
    frames = [rng.integers(0, 65536, shape, np.uint16) for shape in [(3, 5), (8, 2), (3, 5)]]
    with tifffile.TiffWriter(scan) as writer:
        for frame in frames:
            writer.write(frame, metadata=None)
    members = checked_members(convert_on_each_route.to_file("a.npz", scan, "--pack", "ragged"))
    assert list(members) == ["values", "offsets", "shapes"]
    assert members["offsets"].tolist() == [0, 15, 31, 46]
    assert members["shapes"].tolist() == [[3, 5], [8, 2], [3, 5]]
    np.testing.assert_array_equal(members["values"], np.concatenate(frames, axis=None))


@pytest.mark.parametrize("threshold", [30000, 70000])
def test_csr_npz(convert_on_each_route, scan, write_stack, threshold):
    matrix = write_stack(scan, (12, 300, 301)).reshape(12, -1)
    flags = ["--pack", "csr", "--threshold", threshold, "--memory", "8M"]
    output = convert_on_each_route.to_file("a.npz", scan, *flags)
    assert set(checked_members(output)) == {"format", "shape", "data", "indices", "indptr"}
    loaded = scipy.sparse.load_npz(output)
    loaded.check_format()
    np.testing.assert_array_equal(loaded.toarray(), matrix * (matrix > threshold))
    assert list(output.parent.iterdir()) == [output]


def test_csr_of_a_type_that_scipy_lacks(convert, scan, pixels):
    flags = ["--pack", "csr", "--dtype", "float16"]
    assert "no float16" in convert.refusal(scan, *flags, name="a.npz", status=2)
