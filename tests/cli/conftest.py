import numpy as np
import pytest
import tifffile


@pytest.fixture
def write_stack(rng):
    """Write random plain pages to a path, and return them."""

    def write(path, shape=(5, 23, 37), **options):
        pixels = rng.integers(0, 65536, shape, dtype=np.uint16)
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, pixels, photometric="minisblack", metadata=None, **options)
        return pixels

    return write


@pytest.fixture
def scan(tmp_path):
    return tmp_path / "scan.tif"


@pytest.fixture
def pixels(scan, write_stack):
    """What `scan` holds."""
    return write_stack(scan)


@pytest.fixture
def write_ome_set(rng):
    """Write one OME image whose time points are in two files, and return its pixels."""

    def write(first, second):
        pixels = rng.integers(0, 65536, (2, 9, 11), dtype=np.uint16)
        planes = "".join(
            f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{path.name}">urn:uuid:{first.name}-{t}</UUID></TiffData>'
            for t, path in enumerate((first, second))
        )
        for t, path in enumerate((first, second)):
            xml = (
                '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
                f' UUID="urn:uuid:{first.name}-{t}"><Image ID="Image:0"><Pixels ID="Pixels:0"'
                ' DimensionOrder="XYZCT" Type="uint16" SizeX="11" SizeY="9" SizeZ="1" SizeC="1"'
                f' SizeT="2"><Channel ID="Channel:0:0"/>{planes}</Pixels></Image></OME>'
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(path, pixels[t], description=xml, metadata=None)
        return pixels

    return write
