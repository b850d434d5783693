"""DXchange and NXtomo: the projections, with the darks and flats stored beside them."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from support.outliers import Outliers
from support.programs import run
from tomoscan.esrf.scan.nxtomoscan import NXtomoScan

FORMATS = ["dxchange", "nxtomo"]
ANGLES = np.linspace(0, 180, 7, endpoint=False)
RANGES = {"tomo": (7, 500, 3000), "dark": (2, 0, 400), "flat": (3, 3500, 4000)}


def save(path, frames, **options):
    tifffile.imwrite(path, frames, photometric="minisblack", metadata=None, **options)
    return path


def make_scan(folder, rng):
    folder.mkdir(exist_ok=True)
    scan = SimpleNamespace(folder=folder)
    for name, (count, low, high) in RANGES.items():
        setattr(scan, name, rng.integers(low, high, (count, 20, 30), np.uint16))
        save(folder / f"{name}.tif", getattr(scan, name), compression="lzw")
    scan.inputs = [folder / "tomo.tif", "--dark", folder / "dark.tif"]
    scan.inputs += ["--flat", folder / "flat.tif"]
    return scan


@pytest.fixture
def scan(tmp_path, rng):
    return make_scan(tmp_path, rng)


def read(path):
    """The projections, darks, flats and angles."""
    with h5py.File(path) as file:
        if "exchange" in file:
            names = "data", "data_dark", "data_white", "theta"
            return [np.array(file["exchange"].get(name, [])) for name in names]
        group = file["entry/data"]
        data, keys, angles = (group[name][...] for name in ("data", "image_key", "rotation_angle"))
        return [data[keys == 0], data[keys == 2], data[keys == 1], angles[keys == 0]]


def assert_holds(path, *expected):
    for actual, wanted in zip(read(path), expected, strict=True):
        if wanted is None:
            assert len(actual) == 0
        else:
            assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("codec", ["none", "deflate"])
def test_it_reads_back_corrected(convert_on_each_route, scan, kind, codec):
    convert = convert_on_each_route
    flags = ["--format", kind, "--angles", "0:180", "--compression", codec]
    path = convert.to_file("a.h5", *scan.inputs, *flags)
    assert convert.report["shape"] == [7, 20, 30]
    assert_holds(path, scan.tomo, scan.dark, scan.flat, ANGLES)
    assert_array_equal(convert(path, "--dark", "auto", "--flat", "auto"), convert(*scan.inputs))


def test_tomoscan_opens_nxtomo(convert, scan):
    after = save(scan.folder / "after.tif", scan.flat[0] + 1)
    flags = ["--angles=-90:90", "--flat-after", after, "--pixel-size", "2um", "--bin", "X=1"]
    opened = NXtomoScan(convert.to_file("a.nx", *scan.inputs, *flags), "entry")
    assert [[*each] for each in (opened.darks, opened.flats)] == [[0, 1], [2, 3, 4, 12]]
    assert [*opened.projections] == [*range(5, 12)]
    assert_array_equal(opened.rotation_angle[5:12], np.linspace(-90, 90, 7, endpoint=False))
    assert (opened.dim_1, opened.dim_2, opened.sample_name) == (30, 20, "a")
    assert opened.sample_x_pixel_size == opened.detector_y_pixel_size == pytest.approx(2e-6)
    assert_array_equal(opened.compute_reduced_darks(output_dtype="f8")[0], scan.dark.mean(0))
    assert_array_equal(opened.compute_reduced_flats(output_dtype="f8")[12], scan.flat[0] + 1)


def test_dxchange_labels_its_datasets(convert, scan):
    flags = ["--format", "dxchange", "--angles", "0:180", "--flat-after", scan.folder / "dark.tif"]
    with h5py.File(convert.to_file("a.h5", *scan.inputs, *flags)) as file:
        assert file["implements"][()] == b"exchange:measurement"
        assert file["exchange/data"].attrs["axes"] == "theta:y:x"
        assert file["exchange/theta"].attrs["units"] == "degrees"
        assert_array_equal(file["exchange/data_white"], [*scan.flat, *scan.dark])
        assert_array_equal(file["exchange/theta_white"], ANGLES[[0, 0, 0, -1, -1]])
    assert "one set of flats" in convert.report["warnings"][0]


@pytest.mark.parametrize("more", [[], ["--bin", "X=4", "--select", "Y=::-3", "--scale=-1"]])
def test_swapped_darks_and_flats_give_a_warning(convert_on_each_route, scan, more):
    convert, flags = convert_on_each_route, ["--angles", "0:180", "--dtype", "float32", *more]
    convert.to_file("right.nx", *scan.inputs, *flags)
    assert not [line for line in convert.report["warnings"] if "swapped" in line]
    tomo, _, dark, _, flat = scan.inputs
    convert.to_file("swapped.nx", tomo, "--dark", flat, "--flat", dark, *flags)
    assert "are they swapped?" in convert.report["warnings"][-1]


@pytest.mark.parametrize("kind", FORMATS)
def test_operations_apply_to_every_frame(convert_on_each_device, scan, kind):
    flags = ["--format", kind, "--angles", "0:180", "--outliers", 200, "--memory", "1M"]
    flags += ["--select", "I=::-2,Y=4:10,X=::-1", "--bin", "Y=2", "--bin-mode", "sum"]
    path = convert_on_each_device.to_file("a.h5", *scan.inputs, *flags, "--dtype", "uint32")
    cleaned = [Outliers(200).apply(each, "IYX") for each in (scan.tomo, scan.dark, scan.flat)]
    a, d, f = (each[:, 4:10, ::-1].reshape(-1, 3, 2, 30).sum(2, "u4") for each in cleaned)
    assert_holds(path, a[::-2], d, f, ANGLES[::-2])


def test_one_format_becomes_the_other(convert_on_each_route, scan):
    convert, own = convert_on_each_route, ["--dark", "auto", "--flat", "auto", "--angles", "0:180"]
    first = convert.to_file("a.nx", *scan.inputs, "--angles", "0:180")
    second = convert.to_file("b.h5", first, *own, "--format", "dxchange")
    assert_holds(convert.to_file("c.nxs", second, *own), scan.tomo, scan.dark, scan.flat, ANGLES)


def test_the_inputs_own_frames_have_no_angles(convert_on_each_route, scan):
    convert = convert_on_each_route
    path = save(scan.folder / "all.tif", np.concatenate([scan.dark, scan.tomo, scan.flat]))
    flags = [path, "--dark", "@0:2", "--flat", "@-3:"]
    output = convert.to_file("a.nx", *flags, "--select", "I=2:-3", "--angles", "0:180")
    assert_holds(output, scan.tomo, scan.dark, scan.flat, ANGLES)
    np.savetxt(log := scan.folder / "log.txt", np.arange(12) * 10)
    output = convert.to_file("a.nx", *flags, "--select", "I=3:5", "--angles", log)
    assert_holds(output, scan.tomo[1:3], scan.dark, scan.flat, np.array([30.0, 40]))
    assert "both as a dark" in convert.refusal(*flags, "--angles", "0:180", status=2, name="b.nx")


def test_sinograms_and_channels_become_projections(convert, scan):
    with h5py.File(path := scan.folder / "in.h5", "w") as file:
        file["a"] = np.stack([scan.tomo + 1, scan.tomo]).transpose(0, 2, 1, 3)
        file["a"].attrs["axes"] = "CYIX"
        file["d"] = np.stack([scan.dark + 1, scan.dark]).transpose(0, 3, 1, 2)
        file["d"].attrs["axes"] = "CXIY"
    flags = [f"{path}::/a", "--dark", f"{path}::/d", "--angles", "0:180"]
    assert "as in C=0" in convert.refusal(*flags, status=2, name="a.nx")
    output = convert.to_file("a.nx", *flags, "--select", "C=1")
    assert_holds(output, scan.tomo, scan.dark, None, ANGLES)


def test_a_dark_of_another_type(convert, scan):
    dark = scan.dark.mean(0, dtype="f4")
    flags = [scan.inputs[0], "--dark", save(scan.folder / "mean.tif", dark), "--angles", "0:180"]
    path = convert.to_file("a.h5", *flags, "--format", "dxchange")
    assert_holds(path, scan.tomo, dark[None], None, ANGLES)
    assert "give --dtype" in convert.refusal(*flags, status=2, name="a.nx")
    path = convert.to_file("a.nx", *flags, "--dtype", "float32", "--compression", "deflate")
    assert_holds(path, scan.tomo.astype("f4"), dark[None], None, ANGLES)


@pytest.mark.parametrize(
    "text",
    [
        "-10\n0\n12.5",
        "\ufeff-10\r\n0\r\n+1.25e1\r\n\r\n",
        "Scan 7\n\nangle\n-10;;\n 0 # home\n12.5,\n",
        '"\u221210\u00b0"\r"0"\r"12.5"\r',
    ],
)
def test_angle_files_as_they_are_saved(convert, scan, text):
    (angles := scan.folder / "angles.txt").write_bytes(text.encode())
    path = convert.to_file("a.nx", scan.folder / "flat.tif", "--angles", angles)
    assert_holds(path, scan.flat, None, None, np.array([-10, 0, 12.5]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n1,5\n3\n", "line 2"),
        ("0 10\n1 20\n2 30\n", "line 1"),
        ("nan\n10\n20\n30\n", "line 1"),
        ("0\n10\nend\n20\n", "line 3"),
        ("0\n10\n", "lists 2 angles, but I has 3 projections"),
        ("0\0\n\0", "UTF-8"),
        ("", "holds no angle"),
    ],
)
def test_a_doubtful_angle_file_is_refused(convert, scan, text, cause):
    (angles := scan.folder / "angles.txt").write_text(text)
    flags = [scan.folder / "flat.tif", "--angles", angles]
    assert cause in convert.refusal(*flags, status=2, name="a.nx")


def test_radians_are_warned_of(convert, scan):
    convert.to_file("a.nx", *scan.inputs, "--angles", "0:3.1416")
    assert "radians" in convert.report["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--minus-log", "--minus-log does not work"),
        ("--project I=max", "--project does not work"),
        ("--order YIX", "--order does not work"),
        ("--bin I=2", "bin only Y and X"),
        ("--pack padded", "--pack does not work"),
        ("--select Y=5", "Y=5:6"),
        ("--series all", "holds one scan"),
        ("--format h5", "--angles does not work with h5"),
    ],
)
def test_what_makes_no_sense_is_refused(convert, scan, flags, cause):
    flags = [*scan.inputs, "--angles", "0:180", *flags.split()]
    assert cause in convert.refusal(*flags, status=2, name="a.nx")


def test_all_or_nothing(convert_on_each_route, scan):
    convert, flags = convert_on_each_route, [*scan.inputs, "--angles", "0:180"]
    assert "needs --angles" in convert.refusal(*scan.inputs, status=2, name="a.nx")
    assert "name template" in convert.refusal(*flags, status=2, name="a{I:02}.nx")
    wider = save(scan.folder / "wider.tif", np.zeros((20, 31), "u2"))
    more = ["--flat-after", wider, "--select", "X=:9"]
    assert "does not match along X" in convert.refusal(*flags, *more, status=2, name="a.nx")
    with tifffile.TiffFile(path := scan.inputs[0]) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[-1].dataoffsets[0])
        file.write(b"\xff" * 100)
    assert "tomo.tif" in convert.refusal(*flags, name="a.nx")


def test_a_dry_run_lists_each_part(convert, scan):
    flags = ["--angles", "0:180", "-o", output := scan.folder / "a.nx", "--dry-run", "--json"]
    report = json.loads(convert.run(*scan.inputs, *flags).stdout)
    assert sorted(each["input"] for each in report["passes"]) == ["dark", "flat", "stack"]
    assert not output.exists()


def test_a_batch_of_scans_with_their_own_angles(convert_on_each_route, tmp_path, rng):
    scans = [make_scan(tmp_path / name, rng) for name in "ab"]
    flags = ["--input", "{}/tomo.tif", "--dark", "{}/dark.tif", "--flat", "{}/flat.tif", "--json"]
    flags += ["--angles", "{}/angles.txt", "--format", "nxtomo", "-o", tmp_path / "out", "--resume"]
    flags += [*convert_on_each_route.route_flags, *(scan.folder for scan in scans)]
    for offsets, converted in ((0, 1), 2), ((0, 2), 1):
        for scan, offset in zip(scans, offsets, strict=True):
            np.savetxt(scan.folder / "angles.txt", ANGLES + offset)
        assert json.loads(run("batch", *flags).stdout)["converted"] == converted
        for scan, offset in zip(scans, offsets, strict=True):
            path = tmp_path / "out" / f"{scan.folder.name}.nx"
            assert_holds(path, scan.tomo, scan.dark, scan.flat, ANGLES + offset)


def test_a_selection_cannot_move_the_flat_after_in_silence(convert, scan):
    flags = [*scan.inputs, "--flat-after", scan.folder / "flat.tif", "--angles", "0:180"]
    assert "cannot reverse" in convert.refusal(*flags, "--select", "I=::-1", status=2, name="a.nx")
    convert.to_file("a.nx", *flags, "--select", "I=:3")
    assert "leaves out frames" in convert.report["warnings"][0]
    own = ["--flat", "@0:2", "--flat-after", "@-2:", "--select", "I=2:-2", "--angles", "0:180"]
    convert.to_file("b.nx", scan.inputs[0], *own)
    assert "leaves out frames" in convert.report["warnings"][0]


def test_the_angles_are_never_overwritten(convert, scan):
    np.savetxt(path := scan.folder / "angles.txt", ANGLES)
    flags = ["--angles", path, "--format", "dxchange", "--overwrite", "-o", path]
    assert "never overwritten" in convert.run(*scan.inputs, *flags, check=False).stderr


def test_a_scan_on_a_daemon_is_read_in_one_version(daemon, scan):
    class ChangingProxy(grpc.GenericRpcHandler):
        """Replaces the darks once they have been read."""

        def service(self, call):
            def forward(request, context):
                try:
                    yield from channel.unary_stream(call.method)(request)
                except grpc.RpcError as error:
                    context.abort(error.code(), error.details())
                if call.method.endswith("ReadStack"):
                    save(scan.folder / "dark.tif", scan.dark + 1)

            return grpc.unary_stream_rpc_method_handler(forward)

    proxy = grpc.server(ThreadPoolExecutor(4), [ChangingProxy()])
    address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
    output = ["--angles", "0:180", "-o", scan.folder / "a.nx"]
    with grpc.insecure_channel(daemon.address) as channel:
        proxy.start()
        done = run("convert", *scan.inputs, *output, "--server", address, "--remote", check=False)
        proxy.stop(0).wait()
    assert "has changed since it was opened" in done.stderr
    assert not (scan.folder / "a.nx").exists()
