"""Pixel sizes, origins, channels and calibrations outside OME-XML."""

import struct

import numpy as np
import pytest
from support import tiff_builder as tiff
from support.tiff_builder import page, pages_bytes, tiff_bytes, tifffile_bytes

INCH, CENTIMETER = 2, 3


def fraction(value):
    return tiff.Raw(5, 1, struct.pack("<2I", round(value * 10000), 10000))


def resolution(value, unit):
    return {282: fraction(value), 283: fraction(value), 296: unit}


def latin1(text):
    return tiff.Raw(2, len(text) + 1, text.encode("latin-1") + b"\0")


@pytest.fixture
def sizes(info, save):
    """The pixel sizes of a file of these bytes, as (size, unit) by axis."""

    def read(content):
        found = info(save(content))["series"][0]["pixel_sizes"]
        return {axis: (pytest.approx(one["size"]), one["unit"]) for axis, one in found.items()}

    return read


@pytest.fixture
def frame_sizes(sizes, noise):
    return lambda tags: sizes(tiff_bytes([page(noise(4, 512), tags)]))


@pytest.mark.parametrize(
    ("value", "unit"),
    [(value, INCH) for value in (1, 72, 96, 72.009, 95.9866)]
    + [(value, CENTIMETER) for value in (1, 28, 28.3, 28.3465, 28.35, 37, 37.7953, 37.8, 38)]
    + [(72, 1), (96, None)],
)
def test_a_default_resolution_is_no_size(frame_sizes, value, unit):
    assert frame_sizes(resolution(value, unit)) == {}


@pytest.mark.parametrize(("value", "unit"), [(300, INCH), (72, CENTIMETER), (28.5714, CENTIMETER)])
def test_another_resolution_is_a_size(frame_sizes, value, unit):
    name = "inch" if unit == INCH else "centimeter"
    assert frame_sizes(resolution(value, unit))["X"] == (1 / value, name)


ZEISS = "0\r\n0\r\n0\r\n5.0e-009\r\n5.0e+004\r\nAP_PIXEL_SIZE\r\nPixel Size = 5.000 nm\r\n"
INSTRUMENTS = {
    "pilatus": (
        {tiff.DESCRIPTION: "# Detector: PILATUS 1M\r\n# Pixel_size 172e-6 m x 150e-6 m\r\n# Tau"},
        (172, 150),
    ),
    "zeiss-old": ({34118: ZEISS}, (0.01, 0.01)),
    "zeiss": (
        {34118: latin1(ZEISS + "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 2.615 µm\r\n")},
        (2.615, 2.615),
    ),
    "fei": (
        {34682: "[Other]\r\nPixelWidth=1\r\n[Scan]\r\nPixelWidth=3e-009\r\nPixelHeight=4e-009\r\n"},
        (0.003, 0.004),
    ),
    "fei-camera": (
        {34680: "[IRBeam]\nHFW=0.512\nVFW=0.006\n[Image]\nResolutionX=512\nResolutionY=3\n"},
        (1000, 2000),
    ),
}


@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_an_instrument_beats_the_tags(frame_sizes, instrument):
    tags, (x, y) = INSTRUMENTS[instrument]
    found = frame_sizes(resolution(69.5, INCH) | tags)
    assert found == {"X": (x, "micrometer"), "Y": (y, "micrometer")}


def test_a_broken_instrument_tag_leaves_the_resolution(frame_sizes):
    broken = {34682: tiff.Raw(2, 5000, struct.pack("<I", 1 << 30))}
    assert frame_sizes(resolution(100, INCH) | broken)["X"] == (0.01, "inch")


def imagej_stack(frames, settings, tags=None):
    description = f"ImageJ=1.54f\nimages={len(frames)}\nslices={len(frames)}\n{settings}"
    first = page(frames[0], {tiff.DESCRIPTION: description} | (tags or resolution(4, 1)))
    return tiff_bytes([first, *map(page, frames[1:])])


@pytest.mark.parametrize(
    ("written", "unit"),
    [
        (r"\u00B5m", "micrometer"),
        (r"\u03bcm", "micrometer"),
        (r"\u212B", "angstrom"),
        (r"1/\u00C5", "1/Å"),
        (r"\uD835\uDF06", "\U0001d706"),
        (r"\u00", r"\u00"),
    ],
)
def test_imagej_units_and_its_unwritten_step(sizes, noise, written, unit):
    found = sizes(imagej_stack(noise(2, 3, 4), f"unit={written}"))
    assert found == {"Z": (1, unit), "Y": (0.25, unit), "X": (0.25, unit)}


def test_imagej_sizes_that_are_not_what_they_seem(sizes, noise):
    a = noise(2, 3, 4)
    assert sizes(imagej_stack(a, "unit=inch", resolution(72, INCH))) == {}
    assert "Z" not in sizes(imagej_stack(a, "unit=pixel"))
    assert sizes(imagej_stack(a, "unit=nm\nspacing=-2"))["Z"] == (2, "nanometer")
    assert sizes(imagej_stack(a, "unit=um", resolution(5000, CENTIMETER)))["X"] == (2, "micrometer")


def test_imagej_origins(info, save, noise):
    path = save(imagej_stack(noise(2, 3, 4), "unit=um\nspacing=3\nxorigin=-8\nzorigin=2"))
    assert info(path)["series"][0]["origins"] == {"Z": -6, "X": 2}


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["DAPI\nmore", "λ-tubulin"] * 3, ["DAPI", "λ-tubulin"]),
        (["DAPI", "GFP"], ["DAPI", "GFP"]),
        ([f"plane {k}" for k in range(6)], ["", ""]),
    ],
)
def test_imagej_channels(info, save, noise, byteorder, labels, names):
    tables = [np.outer(rgb, np.arange(256)).astype(np.uint8) for rgb in ([0, 0, 1], [1, 1, 0])]
    metadata = {"axes": "ZCYX", "Info": "text", "Labels": labels, "LUTs": tables}
    stored = tifffile_bytes(noise(3, 2, 4, 5), imagej=True, byteorder=byteorder, metadata=metadata)
    channels = info(save(stored))["channels"]
    assert [one["name"] for one in channels] == names
    assert [one["color"] for one in channels] == ["0000FF", "FFFF00"]


def gdal(*items):
    listed = "".join(f'<Item sample="{k}" role="{role}">{value}</Item>' for k, role, value in items)
    return {42112: f"<GDALMetadata>{listed}</GDALMetadata>"}


def imagej_function(settings):
    return {tiff.DESCRIPTION: f"ImageJ=1.54f\n{settings}\nvunit=Gray Value"}


@pytest.mark.parametrize(
    ("tags", "meaning"),
    [
        (imagej_function("cf=0\nc0=-32768.0\nc1=1.0"), lambda a: (a - 32768.0).astype(np.int16)),
        (imagej_function("cf=0\nc0=3.0\nc1=-0.5"), lambda a: 3 - a / np.float32(2)),
        (gdal((0, "scale", 0.25), (0, "offset", -1)), lambda a: a / np.float32(4) - 1),
        ({33445: 128, 33446: fraction(0.5)}, lambda a: a / np.float32(2)),
    ],
)
def test_the_flags_in_a_warning_apply_the_calibration(convert, reads, save, noise, tags, meaning):
    a = noise(5, 7)
    path = save(tiff_bytes([page(a, tags)]))
    reads(a, path, warns="calibration")
    flags = convert.report["warnings"][0].partition(", give ")[2].split()
    np.testing.assert_array_equal(convert(path, *flags), meaning(a), strict=True)


def test_other_calibrations_are_named(reads, save, noise):
    a = noise(5, 7)
    reads(a, save(tiff_bytes([page(a, imagej_function("cf=7\nc0=1\nc1=2"))])), warns="Rodbard")
    preview = page(a[:2], {tiff.SUBFILE: 1, 33445: 2, 33446: fraction(0.5)})
    reads(a, save(tiff_bytes([page(a), preview])), warns="square-root")
    bands = noise(5, 7, 2)
    tags = {tiff.SAMPLES: 2} | gdal((0, "scale", 2), (1, "scale", 3))
    reads(bands, save(tiff_bytes([page(bands, tags)])), warns="per-band")


def test_a_calibration_that_changes_nothing(reads, save, noise):
    a = noise(1, 5, 7)
    reads(a[0], save(pages_bytes(a, "ImageJ=1.54f\ncf=0\nc0=0.0\nc1=1.0\nvunit=counts")))
    reads(a[0], save(tiff_bytes([page(a[0], gdal((0, "scale", 1), (0, "offset", 0)))])))
