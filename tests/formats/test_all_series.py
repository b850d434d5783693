import json

import numpy as np
import ome_types
import pytest
import tifffile
import zarr
from ome_zarr_models import v04, v05
from support.programs import run
from support.shared_disk import disk, paused

WELLS = {"B03": 2, "B11": 1, "D02": 2}
PATTERN = ["--pattern", "{well}_f{field}_c{C}.tif", "--series", "all"]


@pytest.fixture
def plate(tmp_path, rng):
    """A folder of wells, and each image by its path in a plate."""
    folder = tmp_path / "plate"
    folder.mkdir()
    images = {}
    for well, fields in WELLS.items():
        for field in range(fields):
            image = images[f"{well[0]}/{int(well[1:])}/{field}"] = rng.integers(
                0, 4096, (2, 21, 300), np.uint16
            )
            for channel, frame in enumerate(image):
                tifffile.imwrite(folder / f"{well}_f{field + 1}_c{channel}.tif", frame)
    return folder, images


@pytest.fixture
def positions(tmp_path, rng):
    """An OME-TIFF whose images differ, and those by name."""
    images = {
        'a "<b>" \\ é': rng.integers(0, 255, (3, 9, 11), np.uint8),
        "second": rng.normal(size=(2, 40, 7)).astype(np.float32),
    }
    path = tmp_path / "positions.ome.tif"
    with tifffile.TiffWriter(path, ome=True) as file:
        for name, image in images.items():
            file.write(image, photometric="minisblack", metadata={"axes": "ZYX", "Name": name})
    return path, images


@pytest.mark.parametrize(("version", "models"), [(2, v04), (3, v05)])
def test_wells_make_a_plate(convert_on_each_route, plate, version, models):
    folder, images = plate
    output = convert_on_each_route.to_file(
        "p.ome.zarr", folder, *PATTERN, "--zarr-version", version
    )
    root = zarr.open_group(output, mode="r")
    models.HCS.from_zarr(root)
    found = root.attrs.get("ome", root.attrs)["plate"]
    assert [row["name"] for row in found["rows"]] == list("ABCD")
    assert found["wells"][1] == {"path": "B/11", "rowIndex": 1, "columnIndex": 10}
    assert found["field_count"] == 2
    for path, image in images.items():
        np.testing.assert_array_equal(root[path + "/0"], image, strict=True)
        assert root[path + "/1"].shape == (2, 11, 150)
    report = convert_on_each_route.report
    assert [series["well"] for series in report["series"]] == ["B03", "B03", "B11", "D02", "D02"]
    assert report["bytes"] == report["bytes_read"] == sum(image.nbytes for image in images.values())


def test_other_series_are_numbered(convert_on_each_route, positions):
    path, images = positions
    output = convert_on_each_route.to_file(
        "p.ome.zarr", path, "--series", "all", "--select", "X=2:"
    )
    root = zarr.open_group(output, mode="r")
    assert root.attrs["ome"]["bioformats2raw.layout"] == 3
    assert root["OME"].attrs["ome"]["series"] == ["0", "1"]
    described = ome_types.from_xml(output / "OME/METADATA.ome.xml", validate=True)
    assert [image.name for image in described.images] == list(images)
    for number, (name, image) in enumerate(images.items()):
        v05.Image.from_zarr(root[str(number)])
        assert root[str(number)].attrs["ome"]["multiscales"][0]["name"] == name
        np.testing.assert_array_equal(root[f"{number}/0"], image[..., 2:], strict=True)


def test_one_series_that_does_not_fit_stops_all(convert_on_each_route, positions):
    flags = ["--series", "all", "--select", "Z=2"]
    assert "series 1: " in convert_on_each_route.refusal(
        positions[0], *flags, name="p.ome.zarr", status=2
    )


def test_a_damaged_field_leaves_no_plate(convert_on_each_route, plate):
    folder, images = plate
    last = folder / "D02_f2_c1.tif"
    tifffile.imwrite(last, images["D/2/1"][1], compression="zlib")
    last.write_bytes(last.read_bytes()[:-900] + bytes(900))
    assert last.name in convert_on_each_route.refusal(folder, *PATTERN, name="p.ome.zarr")


@pytest.mark.parametrize("mishap", ["full disk", "kill"])
def test_a_mishap_leaves_no_plate(plate, tmp_path, mishap):
    folder = tmp_path / "out"
    folder.mkdir()
    command = ["convert", plate[0], *PATTERN, "-o", folder / "p.ome.zarr"]
    if mishap == "kill":
        with paused(*command) as process:
            process.kill()
        assert all(entry.name.startswith(".") for entry in folder.iterdir())
    else:
        assert "No space left" in run(*command, env=disk("full"), check=False).stderr
        assert not list(folder.iterdir())


def test_a_dry_run_counts_every_series(convert_on_each_route, plate):
    output = convert_on_each_route.folder / "p.ome.zarr"
    done = convert_on_each_route.run(plate[0], *PATTERN, "-o", output, "--dry-run")
    assert "5 series" in done.stdout and "in 5 blocks" in done.stdout
    assert not list(convert_on_each_route.folder.iterdir())


def test_a_format_of_one_array_says_how(convert, positions):
    assert "{series}" in convert.refusal(positions[0], "--series", "all", status=2)


def test_batch_numbers_its_outputs_and_resumes(convert_on_each_route, positions):
    path, images = positions
    folder = convert_on_each_route.folder
    command = ["batch", path, "--series", "all", "-o", folder, "--json", "--resume"]
    command += convert_on_each_route.route_flags
    assert json.loads(run(*command).stdout)["converted"] == 2
    (folder / "positions.ome_s1.npy").unlink()
    report = json.loads(run(*command).stdout)
    assert [file["status"] for file in report["files"]] == ["skipped", "converted"]
    for number, image in enumerate(images.values()):
        np.testing.assert_array_equal(np.load(folder / f"positions.ome_s{number}.npy"), image)


def image_name(path):
    if path.suffix == ".tif":
        return ome_types.from_tiff(path).images[0].name
    return zarr.open(path).attrs["ome"]["multiscales"][0]["name"]


@pytest.mark.parametrize("kind", ["tif", "zarr"])
def test_a_series_keeps_its_name_in_an_output_of_its_own(convert_on_each_route, positions, kind):
    convert, (path, images) = convert_on_each_route, positions
    convert.to_file(f"{{series}}.ome.{kind}", path)
    batch = ["batch", path, "--series", "all", "--format", kind, "-o", convert.folder]
    run(*batch, *convert.route_flags)
    for number, name in enumerate(images):
        convert.to_file(f"one{number}.ome.{kind}", path, "--series", number)
        for stem in number, f"positions_s{number}", f"one{number}":
            assert image_name(convert.folder / f"{stem}.ome.{kind}") == name


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("{well}", ["A00", "A01", "B00"]), ("r{row}c{col}", ["r0c0", "r0c1", "r1c0"])],
)
def test_wells_that_count_from_0_keep_their_names(convert, tmp_path, pattern, names):
    for name in names:
        tifffile.imwrite(tmp_path / f"{name}.tif", np.ones((4, 5), np.uint8))
    output = convert.to_file("a.ome.tif", tmp_path, "--pattern", pattern + ".tif", "--series=all")
    ome = ome_types.from_tiff(output, validate=True)
    assert ([image.name for image in ome.images], ome.plates) == (names, [])
