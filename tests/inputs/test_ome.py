import numpy as np
import pytest
import tifffile
from support.programs import Converter, Daemon
from support.tiff_builder import ome_image, ome_set, ome_xml, pages_bytes, tifffile_bytes

NAMES = ["late.ome.tif", "früh 2.ome.tif", "a.ome.tif"]


@pytest.fixture
def save_set(save, noise):
    """Writes a set of three files, and returns its frames."""

    def write(metadata_file=None, folder="."):
        frames = noise(3, 5, 7)
        for name, content in ome_set(frames, NAMES, metadata_file).items():
            save(content, f"{folder}/{name}")
        return frames

    return write


@pytest.mark.parametrize("axes", ["TZCYX", "CTZYX", "ZCTYX"])
def test_dimension_order_and_pixel_size(reads, info, save, noise, axes):
    a = noise(2, 3, 4, 5, 6)
    metadata = {"axes": axes, "PhysicalSizeX": 325, "PhysicalSizeXUnit": "nm"}
    path = save(tifffile_bytes(a, ome=True, metadata=metadata))
    reads(a, path, axes=axes)
    assert info(path)["series"][0]["pixel_sizes"] == {"X": {"size": 325, "unit": "nanometer"}}


def test_samples_count_as_channels(reads, save, noise):
    a = noise(4, 2, 5, 6, 3)
    stored = tifffile_bytes(a, ome=True, photometric="rgb", metadata={"axes": "ZCYXS"})
    reads(a, save(stored), axes="ZCYXS")


def test_tiffdata_places_pages(reads, save, noise):
    a = noise(4, 5, 7)
    data = '<TiffData IFD="0" FirstZ="3"/><TiffData IFD="1" PlaneCount="3"/>'
    reads(a, save(pages_bytes(a[[3, 0, 1, 2]], ome_xml(ome_image(a[0], data, Z=4)))), axes="ZYX")


def test_images_are_series_even_when_alike(convert, reads, tmp_path, noise):
    a = noise(2, 5, 6, 7)
    with tifffile.TiffWriter(tmp_path / "in.ome.tif") as writer:
        for image in a:
            writer.write(image, metadata={"axes": "TYX"})
    assert "--series" in convert.refusal(tmp_path / "in.ome.tif")
    reads(a[1], tmp_path / "in.ome.tif", "--series", 1, axes="TYX")


def test_missing_planes(convert, reads, save, noise):
    a = noise(10, 5, 7)
    path = save(pages_bytes(a, ome_xml(ome_image(a[0], Z=3, T=4))))
    assert "gives 12 planes for image 0, and 10 are stored" in convert.refusal(path)
    reads(a, path, "--salvage", axes="IYX", warns="salvaged 10 whole frames")


@pytest.mark.parametrize("metadata_file", [None, NAMES[1], "set.companion.ome"])
def test_a_set_is_one_stack(convert_on_each_route, info, save_set, tmp_path, metadata_file):
    frames = save_set(metadata_file)
    for inputs in [[tmp_path], [tmp_path / NAMES[2]], sorted(tmp_path.iterdir())]:
        np.testing.assert_array_equal(convert_on_each_route(*inputs), frames)
        assert convert_on_each_route.report["axes"] == "TYX"
    names = NAMES + [metadata_file] * (metadata_file not in [None, *NAMES])
    assert info(tmp_path / NAMES[2])["files"] == [str(tmp_path / name) for name in names]


@pytest.mark.parametrize("metadata_file", [None, NAMES[1], "set.companion.ome"])
def test_renamed_files_are_found_by_uuid(reads, save_set, tmp_path, metadata_file):
    frames = save_set(metadata_file)
    for path in list(tmp_path.iterdir()):
        path.rename(tmp_path / f"new {path.name}")
    reads(frames, tmp_path / f"new {NAMES[2]}", axes="TYX")


def test_a_renamed_copy_reads_its_own_pixels(reads, save, noise):
    original, edited = noise(2, 1, 5, 7)
    save(ome_set(original, ["a.ome.tif"])["a.ome.tif"], "a.ome.tif")
    reads(edited[0], save(ome_set(edited, ["a.ome.tif"])["a.ome.tif"], "b.ome.tif"))


def test_a_missing_or_foreign_sibling(convert, reads, save, save_set, tmp_path):
    frames = save_set()
    sibling = tmp_path / NAMES[1]
    save(sibling.read_bytes().replace(b'UUID="urn:uuid:1"', b'UUID="urn:uuid:9"'), NAMES[1])
    assert f"{NAMES[1]}, which has another UUID" in convert.refusal(tmp_path / NAMES[0])
    sibling.unlink()
    assert f"{NAMES[1]}, which is missing" in convert.refusal(tmp_path / NAMES[0])
    reads(frames[::2], tmp_path, "--salvage", axes="IYX", warns="salvaged 2 whole frames")


def test_a_stray_copy_does_not_double_the_set(convert, save, save_set, tmp_path):
    save_set()
    save((tmp_path / NAMES[0]).read_bytes(), "z copy.ome.tif")
    assert "z copy.ome.tif is outside the OME set" in convert.refusal(tmp_path)


def test_two_sets_stack_or_join(reads, save_set, tmp_path):
    a = np.array([save_set(folder="one"), save_set(folder="two")])
    reads(a, tmp_path / "*/*.tif", axes="ITYX")
    reads(np.concatenate(a), tmp_path / "one", tmp_path / "two", "--join", "T", axes="TYX")


def test_names_in_metadata_stay_inside_the_root(save, noise, tmp_path):
    for name, content in ome_set(noise(2, 5, 7), ["a.ome.tif", "../b.ome.tif"]).items():
        save(content, f"root/{name}")
    with Daemon("--root", tmp_path / "root", "--backend", "cpu") as daemon:
        remote = Converter(tmp_path, ["--server", daemon.address, "--remote"])
        assert "root" in remote.refusal("a.ome.tif", "--salvage")
