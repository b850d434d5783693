"""No way of writing a path reaches a file outside the roots."""

import os
import threading

import grpc
import numpy as np
import pytest
import tifffile
from support.programs import Daemon
from support.wire import Wire, refusal


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two roots, one given through a link, and a folder beside them."""
    top = tmp_path_factory.mktemp("site")
    for value, name in enumerate(["first/sub", "second", "first-private"]):
        (top / name).mkdir(parents=True)
        tifffile.imwrite(top / name / "a.tif", np.full((4, 4), value, np.uint16))
    for link, target in {
        "alias": "second",
        "first/near.tif": "sub/a.tif",
        "first/other": "../second",
        "first/absolute": top / "first/sub",
        "first/out.tif": "../first-private/a.tif",
        "first/out": top / "first-private",
        "first/loop": "loop",
    }.items():
        (top / link).symlink_to(target)
    os.mkfifo(top / "first/pipe")
    flags = ["--backend", "cpu", "--root", top / "first", "--root", top / "alias"]
    with Daemon(*flags) as daemon, Wire(daemon.address) as wire:
        yield top, wire


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("sub/a.tif", 0),
        ("{top}/first//sub/./a.tif", 0),
        ("sub/../near.tif", 0),
        ("absolute/a.tif", 0),
        ("{top}/first/su?/*.tif", 0),
        ("other/a.tif", 1),
        ("../second", 1),
        ("{top}/alias/a.tif", 1),
        ("{top}/second/a.tif", 1),
    ],
)
def test_paths_inside(site, path, value):
    top, wire = site
    assert (wire.read(path.format(top=top)).array() == value).all()


@pytest.mark.parametrize(
    "path",
    [
        "../first-private/a.tif",
        "../first-private/missing.tif",
        "{top}/first-private/a.tif",
        "{top}/first/sub/../../first-private",
        "{top}/*/a.tif",
        "out.tif",
        "out/a.tif",
        "other/../first-private/a.tif",
        "..",
    ],
)
def test_paths_outside(site, path):
    top, wire = site
    path = path.format(top=top)
    for found in (
        refusal(wire.read, path),
        refusal(wire.inspect, "sub", inputs={"stack": ["sub"], "dark": [path]}),
        refusal(list, wire.stream("ListFolder", [{"path": path}])),
    ):
        assert found[0] == "PERMISSION_DENIED" and "outside the daemon's roots" in found[2]


@pytest.mark.parametrize(
    ("path", "text"),
    [("loop", "symbolic links"), ("pipe", "not a regular file"), ("sub/a.tif\0x", "no NUL")],
)
def test_odd_paths(site, path, text):
    assert text in refusal(site[1].read, path)[2]


def test_a_name_in_metadata_stays_inside(site):
    top, wire = site
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'
        for z, name in enumerate(["set.ome.tif", "../first-private/a.tif"])
    )
    xml = (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:0">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="4" '
        f'SizeY="4" SizeZ="2" SizeC="1" SizeT="1">{planes}</Pixels></Image></OME>'
    )
    path = top / "first/set.ome.tif"
    tifffile.imwrite(path, np.zeros((4, 4), np.uint16), description=xml, metadata=None)
    assert "a.tif" in refusal(wire.read, path)[2]
    assert "a.tif" in refusal(wire.upload, {str(path): path.read_bytes()})[2]


def test_a_folder_that_turns_into_a_link(site):
    top, wire = site
    folder, parked, link = (top / "first" / name for name in ("moving", "parked", "link"))
    parked.mkdir()
    os.link(top / "first/sub/a.tif", parked / "a.tif")
    link.symlink_to(top / "first-private")
    done = threading.Event()

    def swap():
        while not done.is_set():
            for each in (parked, link):
                each.rename(folder)
                folder.rename(each)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        for _ in range(60):
            try:
                assert (wire.read("moving/a.tif").array() == 0).all()
            except grpc.RpcError as error:
                assert "moving/a.tif" in error.details()
    finally:
        done.set()
        swapper.join()


def test_without_a_root_only_uploads_work(save, tmp_path):
    pixels = save("a.tif")
    with Daemon("--backend", "cpu") as daemon, Wire(daemon.address) as wire:
        assert "no --root" in refusal(wire.read, tmp_path / "a.tif")[2]
        written = tmp_path / "written.tif"
        reply = wire.upload({str(written): (tmp_path / "a.tif").read_bytes()})
        np.testing.assert_array_equal(reply.array(), pixels)
        assert not written.exists()
