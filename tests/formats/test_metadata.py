"""Pixel sizes, origins and channels follow a request into each format that holds them."""

import json

import h5py
import numpy as np
import pytest
import restride
import tifffile
from support.programs import run

LABELS = [
    *("--axes", "T,Z=4,C=3", "--pixel-size", "0.5um,Z=2 µm,T=250ms"),
    *("--channel-names", 'DAPI,"GFP" <λ>,Cy5', "--channel-colors", "0000ff,#00FF00,FF0000"),
]
REQUEST = [*LABELS, "--select", "Z=1:,C=:0:-1,Y=4::2,X=9:1:-1", "--bin", "X=4"]
SIZES = {"T": 250, "Z": 2, "Y": 1, "X": 2}
ORIGINS = {"Z": 2, "Y": 2, "X": 1.75}
CHANNELS = [{"name": "Cy5", "color": "FF0000"}, {"name": '"GFP" <λ>', "color": "00FF00"}]


@pytest.fixture
def path(tmp_path, rng):
    frames = rng.integers(0, 4096, (24, 10, 12), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", frames, photometric="minisblack", metadata=None)
    return tmp_path / "a.tif"


def assert_described(fields):
    assert {axis: pixel["size"] for axis, pixel in fields["pixel_sizes"].items()} == SIZES
    assert fields["pixel_sizes"]["T"]["unit"] == "millisecond"
    assert fields["pixel_sizes"]["Z"]["unit"] == "micrometer"
    assert (fields["origins"], fields["channels"]) == (ORIGINS, CHANNELS)


def test_zarr(convert_on_each_route, path):
    store = convert_on_each_route.to_file("a.zarr", path, *REQUEST)
    assert_described(convert_on_each_route.report)
    assert_described(json.loads((store / "zarr.json").read_text())["attributes"])


def test_ome_zarr(convert_on_each_route, path):
    store = convert_on_each_route.to_file("a.ome.zarr", path, *REQUEST)
    ome = json.loads((store / "zarr.json").read_text())["attributes"]["ome"]
    assert ome["multiscales"][0]["datasets"][0]["coordinateTransformations"] == [
        {"type": "scale", "scale": [250, 1, 2, 1, 2]},
        {"type": "translation", "translation": [0, 0, 2, 2, 1.75]},
    ]
    channels = ome["omero"]["channels"]
    assert [{"name": each["label"], "color": each["color"]} for each in channels] == CHANNELS


@pytest.mark.parametrize("flags", [["a.h5"], ["a.mat", "--mat-version", "7.3"]])
def test_hdf5(convert, path, flags):
    with h5py.File(convert.to_file(flags[0], path, *REQUEST, *flags[1:])) as file:
        attributes = dict(file["data"].attrs)
    assert attributes["origins"].tolist() == [ORIGINS.get(axis, 0) for axis in attributes["axes"]]
    assert attributes["channel_names"].tolist() == [each["name"] for each in CHANNELS]
    assert attributes["channel_colors"].tolist() == [each["color"] for each in CHANNELS]


@pytest.mark.parametrize("order", ["TZCYX", "XTZCY"])
def test_tiff_reads_back_and_a_second_crop_adds_up(convert, path, order):
    written = convert.to_file("b.tif", path, *REQUEST, "--order", order)
    assert tifffile.imread(written).size == 2 * 3 * 2 * 3 * 2
    assert_described(json.loads(run("info", written, "--json").stdout))
    convert(written, "--select", "Y=1:,C=0", "--pixel-size", "Z=500nm")
    assert convert.report["origins"] == {"Z": 2000, "Y": 3, "X": 1.75}
    assert convert.report["channels"] == CHANNELS[:1]


def test_binned_channels_join_their_names(convert, path):
    convert(path, *LABELS, "--select", "C=::2", "--bin", "C=2")
    assert convert.report["channels"] == [{"name": "DAPI+Cy5", "color": ""}]


def test_padded_items_keep_only_what_they_share(convert, path):
    convert(path, *LABELS, "--pack", "padded", "--region", "Y=2:4", "--region", "Y=5:")
    assert (convert.report["origins"], len(convert.report["channels"])) == ({}, 3)
    convert(path, *LABELS, "--pack", "padded")
    assert convert.report["channels"] == []


def test_what_a_new_name_or_grouping_outdates_is_dropped(convert, path):
    written = convert.to_file("b.tif", path, *LABELS)
    convert(written, "--rename", "T=Z,Z=Q,C=T")
    assert (set(convert.report["pixel_sizes"]), convert.report["channels"]) == (set("QYX"), [])
    convert(written, "--axes", "C=3,I")
    assert convert.report["channels"] == []


def test_a_size_for_an_absent_axis_warns(convert, path):
    convert(path, "--pixel-size", "Z=2um")
    assert "--rename" in convert.report["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pixel-size Z=2s", "not a unit of length"),
        ("--pixel-size T=2um", "not a unit of time"),
        ("--pixel-size 2furlong", "not a unit of length"),
        ("--pixel-size 0um", "positive"),
        ("--pixel-size nan", "positive"),
        ("--pixel-size 0,325um", "positive"),
        ("--pixel-size 2um,1um,1um", "several sizes with no axis"),
        ("--pixel-size um", "a size such as"),
        ("--pixel-size C=1", "no size"),
        ("--channel-names a,b", "gives 2, but C has 1"),
        ("--channel-colors green", "RRGGBB"),
    ],
)
def test_refusals(convert, path, flags, message):
    assert message in convert.refusal(path, *flags.split(), status=2)


@pytest.mark.parametrize("sizes", ["0.5um,Z=2um,T=250ms", dict(T="250ms", Z="2um", Y=0.5, X=0.5)])
def test_python_keywords(daemon, path, sizes):
    with restride.connect(daemon.address) as client:
        lazy = client.open(
            path,
            axes="T,Z=4,C=3",
            pixel_size=sizes,
            channel_names=["DAPI", '"GFP" <λ>', "Cy5"],
            channel_colors="0000FF,00FF00,FF0000",
            select="Z=1:,C=:0:-1,Y=4::2,X=9:1:-1",
            bin="X=4",
        )
    assert_described(vars(lazy))
