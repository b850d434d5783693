import json

import numpy as np
import pytest
import zarr
from support.readers import assert_holds


def test_metadata(convert, hyperstack):
    _, path = hyperstack
    flags = ["--chunks", "1,2,1,8,16", "--compression-level", 7]
    store = zarr.open_array(convert.to_file("a.zarr", path, *flags), mode="r")
    assert store.metadata.zarr_format == 3
    assert store.metadata.dimension_names == tuple("TZCYX")
    assert store.chunks == (1, 2, 1, 8, 16)
    assert store.shards == (2, 4, 3, 16, 16)
    assert store.compressors == (zarr.codecs.ZstdCodec(level=7),)
    assert store.attrs["axes"] == "TZCYX"
    assert store.attrs["pixel_sizes"]["Y"] == {"size": 0.25, "unit": "micrometer"}


@pytest.mark.parametrize(
    ("flags", "chunks"),
    [
        ("", (1, 515, 750)),
        ("--select Y=:100,X=:100", (5, 100, 100)),
        ("--chunks Y=100,C=1", (1, 100, 1500)),
        ("--chunks I=8", (8, 258, 188)),
        ("--memory 1M", (1, 258, 188)),
    ],
)
def test_default_chunks(convert, tmp_path, flags, chunks):
    path = tmp_path / "in.npy"
    np.lib.format.open_memmap(path, "w+", np.uint16, (9, 1030, 1500))
    assert zarr.open_array(convert.to_file("a.zarr", path, *flags.split())).chunks == chunks


@pytest.mark.parametrize("order", ["IYX", "XYI"])
def test_several_shards_with_edges_and_empty_chunks(convert_on_each_route, tmp_path, rng, order):
    array = np.zeros((9, 67, 71), np.float32)
    array[-1, -1], array[:2, :5, :7] = rng.normal(size=71), -0.0
    np.save(tmp_path / "in.npy", array)
    flags = ["--order", order, "--chunks", "I=1,Y=3,X=2", "--compression", "none"]
    output = convert_on_each_route.to_file("a.zarr", tmp_path / "in.npy", *flags)
    store = zarr.open_array(output, mode="r")
    assert store.shards[0] < store.shape[0]
    expected = array.transpose(["IYX".index(axis) for axis in order])
    assert store[...].tobytes() == expected.tobytes()
    assert store.nbytes_stored() < array.nbytes


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("memory", ["300K", "3M"])
def test_slabs_larger_than_the_budget(convert_on_each_route, stack, memory, threads):
    array, path = stack(37, 150, 170)
    flags = ["--chunks", "16,32,48", "--memory", memory, "--threads", threads]
    assert_holds(convert_on_each_route.to_file("a.zarr", path, *flags), array)
    assert [entry.name for entry in convert_on_each_route.folder.iterdir()] == ["a.zarr"]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--chunks 8,8", 2, "gives 2 extents, but the result is IYX (3 x 400 x 400)"),
        ("--chunks Q=8", 2, "unknown axis Q"),
        ("--chunks Y=8,Y=9", 2, "names axis Y twice"),
        ("--chunks 1024,1024,1024", 2, "past the limit of 1 GiB"),
        ("--chunks 3,400,400 --memory 1M", 1, "needs --memory 3M"),
    ],
)
def test_chunks_that_do_not_fit(convert_on_each_route, stack, flags, status, message):
    _, path = stack(3, 400, 400)
    assert message in convert_on_each_route.refusal(
        path, *flags.split(), name="a.zarr", status=status
    )


def test_ome_zarr_has_its_order_and_scale(convert_on_each_route, hyperstack):
    array, path = hyperstack
    output = convert_on_each_route.to_file("a.ome.zarr", path, "--select", "Z=::2")
    assert_holds(output, array[:, ::2].transpose(0, 2, 1, 3, 4))
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    time = {"name": "t", "type": "time", "unit": "second"}
    scale = {"type": "scale", "scale": [2, 1, 3, 0.25, 0.5]}
    image = {
        "axes": [time, {"name": "c", "type": "channel"}, *space],
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    group = json.loads((output / "zarr.json").read_text())
    assert group["attributes"] == {"ome": {"version": "0.5", "multiscales": [image]}}
    assert zarr.open_array(output / "0").metadata.dimension_names == tuple("tczyx")


def test_ome_zarr_moves_samples_and_unlabelled_axes(convert, stack):
    array, path = stack(2, 5, 6, 3, axes="ZYXS")
    assert_holds(convert.to_file("a.ome.zarr", path), array.transpose(3, 0, 1, 2))
    array, path = stack(6, 5, 7)
    output = convert.to_file("a.ome.zarr", path, "--axes", "Z=2,I")
    assert_holds(output, array.reshape(2, 3, 5, 7).swapaxes(0, 1))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--axes I,C=2", "name the frames' axes as in --axes"),
        ("--order YIX", "use --order IYX"),
        ("--select X=0", "two or three of the axes Z, Y and X"),
    ],
)
def test_ome_zarr_says_how_to_fit(convert_on_each_route, stack, flags, message):
    _, path = stack(6, 5, 7)
    assert message in convert_on_each_route.refusal(
        path, *flags.split(), name="a.ome.zarr", status=2
    )
