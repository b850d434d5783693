import os
import pickle
import sys

import numpy as np
import pytest
import restride
import scipy.sparse
import tifffile
from numpy.testing import assert_allclose, assert_array_equal


def same(got, expected):
    assert type(got) is np.ndarray and got.flags.writeable
    assert_array_equal(got, expected, strict=True)


@pytest.fixture(params=["read", "convert"])
def call(request, any_client):
    return getattr(any_client, request.param)


def test_each_operation(call, save):
    path, a = save()
    f = a.astype("float32")
    same(call(path), a)
    same(call(str(path), order="yix"), a.transpose(1, 0, 2))
    same(call(path, select={"I": np.int64(-1), "Y": slice(None, None, -2)}), a[-1, ::-2])
    same(call(path, select="I=1:,X=::-1", memory="64M", threads=1, series=0), a[1:, :, ::-1])
    same(call(path, threads="2", series="0", level="0"), a)
    same(call(path, select="I=1,Y=2,X=3"), a[1, 2, 3, ...])
    same(call(path, axes={"T": None, "Z": 3}, select={"Z": 0}), a[::3])
    same(call(path, axes="T,Z=3", backend="auto", order=None), a.reshape(2, 3, 20, 30))
    same(call(path, bin={"Y": 2}, bin_mode="sum"), f[:, ::2] + f[:, 1::2])
    same(call(path, scale=0.5, offset=1, dtype=np.int32, round="down"), a.astype("int32") // 2 + 1)
    assert_allclose(call(path, minus_log=True), -np.log(np.maximum(f, 1e-6)), rtol=1e-5)
    same(fortran := call(path, layout="F"), a)
    assert fortran.flags.f_contiguous
    same(pitched := call(path, row_align=256), a)
    assert pitched.strides == (20 * 256, 256, 2)


def test_each_packing(call, save):
    path, a = save()
    region = [{"I": 0, "Y": slice(4)}, "I=2,X=5:8"]
    ragged = call(path, pack="ragged", region=region)
    assert len(ragged) == 2 and ragged.offsets.tolist() == [0, 120, 180]
    for item, expected in zip(ragged, [a[0, :4], a[2, :, 5:8]], strict=True):
        same(item, expected)
    padded = np.full((2, 20, 30), 7, "uint16")
    padded[0, :4], padded[1, :, :3] = ragged[0], ragged[-1]
    same(call(path, pack="padded", region=region, fill=7), padded)
    for threshold in (60000, 70000):
        sparse = call(path, pack="csr", threshold=threshold)
        assert isinstance(sparse, scipy.sparse.csr_array)
        same(sparse.toarray(), np.where(a > threshold, a, 0).reshape(6, -1))


def test_csr_without_scipy(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    csr = client.convert(np.array([[0, 5, 0], [6, 0, 7]], "uint16"), pack="csr")
    assert isinstance(csr, restride.Csr) and csr.shape == (2, 3)
    assert [*csr.data, *csr.indices, *csr.indptr] == [5, 6, 7, 1, 0, 2, 0, 1, 3]


def test_results_of_several_megabytes(call, save):
    path, a = save(shape=(5, 700, 601))
    same(call(path, order="XIY"), a.transpose(2, 0, 1))
    same(call(path, pack="ragged")[3], a[3])
    same(call(path, pack="csr").toarray(), a.reshape(5, -1))


@pytest.mark.filterwarnings("ignore::restride.Warning")
def test_dark_and_flat_as_files_or_arrays(client, save):
    (path, a), (dark_path, dark), (flat_path, flat) = save(), save("d.tif", (20, 30)), save("f.tif")
    with np.errstate(all="ignore"):
        mean = flat.mean(0, dtype="float32")
        expected = (a - dark.astype("float32")) / np.maximum(mean - dark, np.float32(1e-6))
    assert_allclose(client.read(path, dark=dark_path, flat=flat_path), expected, rtol=1e-3)
    assert_allclose(client.convert(path, dark=dark, flat=list(flat)), expected, rtol=1e-3)
    assert_allclose(client.convert(a, dark=dark.tolist(), flat="f.tif"), expected, rtol=1e-3)
    with pytest.raises(restride.Error, match="`convert` takes arrays"):
        client.read(path, dark=dark)


def test_arrays_with_any_strides(client, rng):
    a = rng.integers(0, 1000, (3, 900, 700), dtype="uint16")
    views = [a, a.T, a[::-1, ::2, ::-3], a.transpose(1, 0, 2), a.ravel()[::-1], a[0, :1, 0]]
    for view in [*views, np.broadcast_to(a[0, 0], (4, 700)), a[:1, :5].astype("float64")]:
        same(client.convert(view), view)
    same(client.convert(a[0].astype(">u2")), a[0])
    same(client.convert(a[0] > 500), (a[0] > 500).astype("uint8"))


def test_lists_of_arrays_keep_their_order(client, rng):
    frames = list(rng.integers(0, 1000, (1200, 3, 4), dtype="uint16"))
    frames[1] = np.asfortranarray(frames[1])
    same(client.convert(frames), np.stack(frames))
    same(client.convert(frames[:1]), np.stack(frames[:1]))
    rows = [np.arange(length, dtype="int16") for length in (3, 0, 5)]
    assert [row.tolist() for row in client.convert(rows, pack="ragged")] == [*map(list, rows)]
    assert client.convert(rows[:1], pack="padded").shape == (1, 3)


@pytest.mark.parametrize("options", [{"axes": "auto"}, {"pattern": "TimePoint_{T}/B03_w{C}.tif"}])
def test_subfolders_are_found_as_by_the_daemon(call, save, tmp_path, options):
    names = [[f"plate/TimePoint_{t}/B03_w{c}.tif" for c in (1, 2, 3)] for t in (9, 10)]
    pixels = np.array([[save(name, (4, 5))[1] for name in row] for row in names])
    same(call(tmp_path / "plate", **options), pixels)
    with pytest.raises(restride.Error, match=r"subfolders .*TimePoint_9.*auto"):
        call(tmp_path / "plate")


def test_folders_globs_and_odd_names(client, save, tmp_path):
    folder = os.fsdecode(b"scan [2] \xff") + "\uef90"
    saved = [save(f"{folder}/f{number}.TIF", (4, 5)) for number in range(8, 12)]
    paths, a = [path for path, _ in saved], np.stack([frame for _, frame in saved])
    (tmp_path / folder / "notes.txt").write_text("not a frame")
    (tmp_path / folder / "._f8.TIF").write_text("nor this")
    for source in (folder, f"./{folder}/", f"{folder}/f*", "scan*/*.TIF", "sc*/", paths[::-1]):
        same(client.convert(source), a)
    same(client.convert(paths[::-1], keep_order=True), a[::-1])
    same(client.read(tmp_path / folder), a)
    info = client.info(tmp_path / folder)
    assert (info["shape"], info["axes"], info["files"]) == (a.shape, "IYX", [*map(str, paths)])
    paths[1].unlink()
    with pytest.raises(restride.Error) as caught:
        client.convert(folder)
    assert caught.value.code == "ambiguous_input" and "f10.TIF" in str(caught.value)
    same(client.convert(folder, allow_gaps=True), a[[0, 2, 3]])


@pytest.mark.parametrize("kind", ["repeated", "companion", "renamed"])
def test_one_file_of_an_ome_set_uploads_the_rest(client, save, tmp_path, kind):
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="a&amp;{z}.ome.tif">urn:uuid:{z}'
        "</UUID></TiffData>"
        for z in range(3)
    )
    image = (
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="5" '
        f'SizeY="4" SizeZ="3" SizeC="1" SizeT="1">{planes}</Pixels></Image>'
    )
    document = (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'
    )
    body = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:9"/>'
    names = [f"set/{'b' if kind == 'renamed' else 'a&'}{z}.ome.tif" for z in range(3)]
    frames = [
        save(
            name,
            (4, 5),
            description=document.format(z, body if kind == "companion" else image),
            bigtiff=kind == "renamed",
        )[1]
        for z, name in enumerate(names)
    ]
    (tmp_path / "set/set.companion.ome").write_text(document.format(9, image))
    same(client.convert(names[1]), np.stack(frames))


def test_raw_dumps(call, rng, tmp_path):
    a = rng.integers(0, 1000, (2, 3, 8), dtype="uint16")
    (tmp_path / "dump.bin").write_bytes(b"head" + a.tobytes())
    layout = {"raw_shape": (2, 3, 5), "raw_dtype": "uint16", "raw_pitch": 16, "raw_offset": 4}
    same(call(tmp_path / "dump.bin", **layout), a[..., :5])


def test_out_of_any_layout(call, save, tmp_path):
    path, a = save(shape=(5, 700, 601))
    mapped = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", a.dtype, a.shape)
    larger = np.zeros((5, 701, 1202), "uint16")
    for out in (mapped, np.zeros_like(a, order="F"), larger[::-1, 1:, ::2]):
        assert call(path, out=out) is out
        assert_array_equal(out, a)
    assert not larger[:, 0].any() and not larger[..., 1::2].any()
    for wrong in (np.zeros(a.shape, "int16"), np.zeros(a.size, "uint16"), larger[:, :9]):
        before = wrong.copy()
        with pytest.raises(restride.Error, match=r"the result is \(5, 700, 601\) uint16"):
            call(path, out=wrong)
        assert_array_equal(wrong, before)


@pytest.mark.parametrize(
    "options",
    [
        {"size": "1M"},
        {"size": 100_000, "upload": True},
        {"size": 1000, "select": "Y=:3"},
        {"size": "1.5M", "layout": "f"},
        {"size": "100K", "row_align": 512},
        {"size": 100, "select": "I=0,Y=0", "row_align": 4096},
    ],
)
def test_blocks_tile_the_result(client, save, options):
    path, _ = save(shape=(5, 700, 601))
    expected = client.read(path, select=options.get("select"))
    covered = np.zeros(expected.shape, "uint8")
    blocks = list(client.blocks(path, **options))
    for where, block in blocks:
        same(block, expected[where])
        covered[where] += 1
    assert len(blocks) > 1 and (covered == 1).all()


def test_parallel_connections_add_up_their_warnings(daemon, save):
    path, a = save(shape=(13, 1000, 1000))
    fractions = []
    with restride.connect(daemon.address, connections=3) as client:
        with pytest.warns(restride.Warning) as caught:
            got = client.read(path, dtype="int16", order="YIX", progress=fractions.append)
        same(got, np.minimum(a, 32767).astype("int16").transpose(1, 0, 2))
    clipped = f"{(a > 32767).sum()} values outside the range of int16 were clipped"
    assert [(str(each.message), each.filename) for each in caught] == [(clipped, __file__)]
    assert fractions == sorted(fractions) and fractions[-1] == 1


def test_warnings_and_progress(client, save):
    path, a = save(shape=(5, 700, 601))
    fractions = []
    with pytest.warns(restride.Warning, match="remainder of 1 along X"):
        client.convert(path, bin="X=2", progress=fractions.append)
    assert len(fractions) > 3 and fractions == sorted(fractions) and fractions[-1] == 1
    with pytest.raises(ZeroDivisionError):
        client.convert(path, progress=lambda _: 1 / 0)
    same(client.convert(path), a)


def test_a_file_that_changes_during_its_upload(client, save):
    path, _ = save(shape=(5, 700, 601))
    with pytest.raises(restride.Error, match="changed while it was being uploaded"):
        client.convert(path, progress=lambda _: os.truncate(path, 3 << 20))


def test_a_file_that_grows_during_its_upload(client, save):
    path, a = save(shape=(5, 700, 601))

    def grow(_):
        os.truncate(path, path.stat().st_size + 1)

    with pytest.raises(restride.Error, match="changed while it was being uploaded"):
        client.convert(path, progress=grow)
    same(client.convert(path, progress=grow, salvage=True), a)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "YX"}, "leaves out axis I"),
        ({"select": {"YX": 1}}, "not an axis letter"),
        ({"select": {"Y": 1.5}}, "cannot use select="),
        ({"select": np.s_[1:]}, "dict by axis letter"),
        ({"dtype": "complex64"}, "must be one of uint8"),
        ({"pack": "ragged", "region": []}, "no window"),
        ({"memory": "lots"}, "not a size"),
        ({"oder": "YIX"}, "no keyword 'oder'"),
        ({"to": "gpu"}, 'must be "cpu", "cuda"'),
        ({"to": "cuda"}, "needs one daemon with --handoff"),
        ({"out": [0]}, "must be a NumPy array"),
    ],
)
def test_bad_options(client, save, options, message):
    with pytest.raises(restride.Error, match=message):
        client.read(save()[0], **options)


def test_bad_inputs(client, save, tmp_path):
    path, a = save()
    tifffile.imwrite("cut.tif", a, photometric="minisblack")
    os.truncate("cut.tif", 3000)
    os.mkfifo("pipe.tif")
    os.mkdir("empty")
    for source, code, message in [
        ("cut.tif", "bad_data", "truncated"),
        ("gone.tif", "not_found", "cannot open gone.tif: No such file"),
        ("gone*.tif", "not_found", "no file matches"),
        ("empty", "not_found", "holds no TIFF"),
        ("pipe.tif", "bad_data", "not a regular file"),
        ([], "invalid_request", "empty list"),
        ([path, a], "invalid_request", "both paths and arrays"),
        (a * 1j, "invalid_request", "not an array of complex"),
        (None, "invalid_request", "not a NoneType"),
    ]:
        with pytest.raises(restride.Error, match=message) as caught:
            client.convert(source)
        assert pickle.loads(pickle.dumps(caught.value)).code == code
    with pytest.raises(restride.Error, match=r"gone\.tif") as caught:
        client.read(tmp_path / "gone.tif")
    assert (caught.value.code, caught.value.__context__) == ("not_found", None)
