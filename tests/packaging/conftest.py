import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from support.deployment import call


@pytest.fixture
def scan(tmp_path, rng):
    """Saves `tmp_path`/scan.tif where any user can read it, and returns its sinograms."""
    pixels = rng.integers(0, 2**16, (7, 54, 51), dtype=np.uint16)
    tifffile.imwrite(tmp_path / "scan.tif", pixels, compression="lzw", metadata=None)
    tmp_path.chmod(0o777)
    return pixels.transpose(1, 0, 2)


@pytest.fixture
def check_consumer(tmp_path, scan, daemon):
    """Builds the outside project with these CMake flags, runs it, and returns its build folder."""

    def check(*flags):
        source, build = tmp_path / "consumer", tmp_path / "consumer-build"
        shutil.copytree(Path(__file__).with_name("consumer"), source)
        call("cmake", "-G", "Ninja", "-S", source, "-B", build, *flags)
        call("cmake", "--build", build, "--parallel", 2)
        command = [build / "consumer", daemon.address, tmp_path / "scan.tif"]
        done = subprocess.run(command, capture_output=True, check=True)
        assert done.stdout == scan.tobytes()
        type_error, copy_error = done.stderr.decode().splitlines()
        assert "uint17" in type_error
        assert re.search("512 x 540 to one of 540 x 512|without the CUDA toolkit", copy_error)
        return build

    return check
