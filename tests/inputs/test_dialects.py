"""Metadata names axes, and never hides pages."""

import itertools

import imagecodecs
import numpy as np
import pytest
import tifffile
from support import tiff_builder as tiff
from support.tiff_builder import page, pages_bytes, tiff_bytes, tifffile_bytes


@pytest.fixture
def pixel_sizes(info):
    def read(path):
        sizes = info(path)["series"][0]["pixel_sizes"]
        return {axis: (pytest.approx(one["size"]), one["unit"]) for axis, one in sizes.items()}

    return read


def test_imagej_hyperstack(reads, pixel_sizes, save, noise):
    a = noise(2, 3, 4, 5, 6)
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 2.5, "finterval": 0.1}
    path = save(tifffile_bytes(a, imagej=True, resolution=(4, 2), metadata=metadata))
    reads(a, path, axes="TZCYX")
    assert pixel_sizes(path) == {
        "T": (0.1, "second"),
        "Z": (2.5, "micrometer"),
        "Y": (0.5, "micrometer"),
        "X": (0.25, "micrometer"),
    }


@pytest.mark.parametrize("order", ["zct", "tzc", "ctz"])
def test_imagej_order(reads, save, noise, order):
    axes = order[::-1].upper()
    a = noise(*({"T": 2, "Z": 3, "C": 4}[axis] for axis in axes), 5, 6)
    description = f"ImageJ=1.54f\nimages=24\nchannels=4\nslices=3\nframes=2\norder={order}\n"
    reads(a, save(pages_bytes(a.reshape(-1, 5, 6), description)), axes=axes + "YX")


def test_imagej_with_one_directory(reads, save, noise):
    a = noise(6, 5, 7)
    tags = {tiff.DESCRIPTION: "ImageJ=1.54f\nimages=6\nchannels=2\nframes=3\n"}
    reads(a.reshape(3, 2, 5, 7), save(tiff.one_directory_bytes(a, tags, ">")), axes="TCYX")


@pytest.mark.parametrize(
    "description",
    [
        "ImageJ=1.54f\nimages=9\nframes=9",
        "ImageJ=1.54f\nimages=4\nslices=2\nchannels=2",
        "ImageJ=1.54f\nimages=5\nslices=-5\nframes=-1",
        '{"shape": [2, 2, 5, 7], "axes": "TCYX"}',
        '{"shape": [5, 7, 5], "axes": "TYX"}',
        "<OME><Image",
        tiff.ome_xml(tiff.ome_image(np.empty((5, 7)), Z=3)),
        tiff.ome_xml(tiff.ome_image(np.empty((50, 70)), Z=5)),
    ],
)
def test_metadata_that_does_not_fit_leaves_plain_pages(reads, save, noise, description):
    a = noise(5, 5, 7)
    reads(
        a, save(pages_bytes(a, description)), axes="IYX", warns="does not account for its 5 pages"
    )


def test_a_frame_saved_with_its_stacks_description(reads, save, noise):
    a = noise(50, 70)
    # libtiff puts the directory after the pixels, where the other frames would be.
    stored = imagecodecs.tiff_encode(a, description="ImageJ=1.54f\nimages=6\nslices=6")
    reads(a, save(stored), axes="YX", warns="does not account")


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [
        ((2, 5, 6, 7), {}, "IJYX"),
        ((2, 1, 5, 6, 7), {"metadata": {"axes": "TZCYX", "x": {"axes": float("nan")}}}, "TCYX"),
        ((2, 5, 6, 7), {"metadata": {"axes": "RZYX"}}, "IZYX"),
        ((2, 5, 6, 7), {"metadata": {"axes": "TZYX"}, "truncate": True}, "TZYX"),
        ((5, 6, 7, 1), {"metadata": {"axes": "ZYXS"}}, "ZYX"),
    ],
)
def test_shape_description(reads, save, noise, shape, options, axes):
    a = noise(*shape)
    reads(a.squeeze(), save(tifffile_bytes(a, **options)), axes=axes)


def test_names_that_are_not_the_pages_own_get_a_warning(reads, save, noise):
    a = noise(5, 6, 7)
    reads(a, save(tifffile_bytes(a, metadata={"axes": "XYZ"})), axes="IYX", warns="axes XYZ")


def test_planar_samples_take_their_label(convert, reads, save, noise):
    arrays = [noise(2, 3, 6, 7), noise(4, 5, 6)]
    options = {"photometric": "rgb", "planarconfig": "separate"}
    paths = []
    for a, axes in zip(arrays, ["TCYX", "ZYX"], strict=True):
        paths.append(save(tifffile_bytes(a, metadata={"axes": axes}, **options), axes + ".tif"))
        reads(a, paths[-1], axes=axes)
    ragged = np.load(convert.to_file("out.npz", *paths, "--pack", "ragged"))
    np.testing.assert_array_equal(ragged["values"], np.concatenate(arrays, axis=None))
    np.testing.assert_array_equal(ragged["shapes"], [(6, 7)] * 6 + [(5, 6)] * 4)
    assert "cannot be joined" in convert.refusal(paths[0], paths[0], "--join", "C")


def test_appended_frames_and_blocks(reads, tmp_path, noise):
    a = noise(2, 5, 6, 7)
    for frame in a[0]:
        tifffile.imwrite(tmp_path / "frames.tif", frame, append=True)
    reads(a[0], tmp_path / "frames.tif", axes="IYX")
    for name, truncate in [("blocks.tif", False), ("truncated.tif", True)]:
        for block in a:
            tifffile.imwrite(tmp_path / name, block, append=True, truncate=truncate)
        reads(a.reshape(10, 6, 7), tmp_path / name, axes="IYX", warns="its 10 pages")


def test_shaped_blocks_of_different_sizes_are_series(reads, tmp_path, noise):
    arrays = [noise(2, 5, 6, 7), noise(5, 2, 8, 9)]
    for a in arrays:
        tifffile.imwrite(tmp_path / "in.tif", a, append=True, metadata={"axes": "TZYX"})
    for number, a in enumerate(arrays):
        reads(a, tmp_path / "in.tif", "--series", number, axes="TZYX")


def test_stk(reads, pixel_sizes, save, noise):
    a = noise(5, 9, 7)
    path = save(tiff.stk_bytes(a), "in.stk")
    reads(a, path, axes="ZYX")
    assert pixel_sizes(path)["X"] == (0.65, "micrometer")
    reads(a, save(tiff.stk_bytes(a, z_distance=(0, 1))), axes="TYX")


@pytest.mark.parametrize(
    ("code", "encode"), [(1, bytes), (5, lambda a: imagecodecs.lzw_encode(bytes(a)))]
)
def test_lsm(reads, pixel_sizes, save, noise, code, encode):
    a = noise(2, 3, 2, 9, 7)
    path = save(tiff.lsm_bytes(a, encode, code), "in.lsm")
    reads(a, path, axes="TZCYX")
    assert pixel_sizes(path)["Z"] == (0.5, "micrometer")


def test_micromanager_pages_follow_the_index_map(reads, pixel_sizes, save, noise):
    a = noise(2, 3, 2, 5, 7)
    acquired = [(t, z, c) for t, c, z in itertools.product(range(2), range(2), range(3))]
    path = save(tiff.micromanager_bytes(a, acquired))
    reads(a, path, axes="TZCYX")
    assert pixel_sizes(path)["Y"] == (0.65, "micrometer")
    stopped = np.array([a[place] for place in acquired[:7]])
    reads(stopped, save(tiff.micromanager_bytes(a, acquired[:7])), warns="its 7 pages")


def test_scanimage_gives_plain_pages(reads, info, save, noise):
    a = noise(4, 5, 7, dtype=np.int16)
    path = save(pages_bytes(a, "frameNumbers = 1\nacquisitionNumbers = 1"))
    reads(a, path, axes="IYX")
    assert info(path)["dialect"] == "scanimage"


def test_thumbnails_and_subifds_are_not_frames(reads, tmp_path, noise):
    a = noise(3, 8, 10)
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        for frame in a:
            writer.write(frame[::4, ::4].astype(np.uint8), subfiletype=1, metadata=None)
            writer.write(frame, subifds=1, metadata=None)
            writer.write(frame[::2, ::2], metadata=None)
    reads(a, tmp_path / "in.tif", axes="IYX")


def test_pages_that_are_all_marked_reduced_are_frames(reads, save, noise):
    a = noise(2, 5, 7)
    reads(a, save(tiff_bytes([page(frame, {tiff.SUBFILE: 1}) for frame in a])))


def test_pages_of_different_sizes_are_series(convert, reads, save, noise):
    frames = [noise(5, 7), noise(7, 5), noise(5, 7)]
    path = save(pages_bytes(frames))
    assert "7 x 5" in convert.refusal(path)
    reads(np.array(frames[::2]), path, "--series", 0, axes="IYX")
    reads(frames[1], path, "--series", 1, axes="YX")
    ragged = np.load(convert.to_file("out.npz", path, "--pack", "ragged"))
    np.testing.assert_array_equal(ragged["values"], np.concatenate(frames, axis=None))
