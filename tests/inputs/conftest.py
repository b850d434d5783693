import json

import numpy as np
import pytest
from support.programs import run


@pytest.fixture
def noise(rng):
    """Makes an array of random bits, or of finite floats."""

    def make(*shape, dtype=np.uint16):
        if np.dtype(dtype).kind == "f":
            return rng.normal(size=shape).astype(dtype)
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    return make


@pytest.fixture
def save(tmp_path):
    """Writes bytes to a file under `tmp_path`, and returns its path."""

    def write(content, name="in.tif"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def reads(convert):
    """Asserts the array that an input gives, its axes, and its warning or the lack of any."""

    def check(expected, *arguments, axes=None, warns=None):
        np.testing.assert_array_equal(convert(*arguments), expected, strict=True)
        assert axes in (None, convert.report["axes"])
        warnings = "\n".join(convert.report["warnings"])
        assert warns in warnings if warns else not warnings

    return check


@pytest.fixture
def info():
    return lambda *arguments: json.loads(run("info", *arguments, "--json").stdout)
