"""`restride.convert(..., output=...)`."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
import restride
import tifffile
import zarr
from numpy.testing import assert_array_equal
from restride._writing import OutputOptions
from support.processes import is_gone
from support.programs import run
from support.slow_job import write_endless_input
from support.wire import wait_until


def test_the_keywords_are_the_flags():
    flags = re.findall(r"^  (?:-\w,)?--([\w-]+)( \S)?", run("convert", "--help").stdout, re.M)
    is_switch = {name.replace("-", "_"): not value for name, value in flags}
    for own in ("help", "output", "json", "quiet"):
        del is_switch[own]
    kinds = OutputOptions.__annotations__
    assert is_switch == {name: kind is bool for name, kind in kinds.items()}


@pytest.mark.parametrize(
    "options",
    [
        {"select": {"I": np.int64(-2), "Y": slice(None, 3, -2)}, "order": ["X", "Y"]},
        {"axes": {"T": -1, "Z": 2}, "rename": {"Z": "C"}, "channel_names": ["[a]", "b c"]},
        {"axes": {"T": None, "Z": 3}, "bin": {"X": 2}, "bin_mode": "sum", "pixel_size": 0.5},
        {"scale": np.float32(0.1), "offset": -1e-3, "dtype": np.float64, "minus_log": True},
        {"pack": "padded", "region": [{"I": 0}, "I=1,Y=:4"], "fill": -1, "dtype": "i4"},
        {"dark": np.full((20, 30), 0.5), "layout": "f", "salvage": False, "select": {}},
    ],
    ids=lambda options: ",".join(options),
)
def test_a_keyword_means_what_it_does_in_read(save, options):
    save("-scan.tif")
    report = restride.convert("-scan.tif", output="-out.npy", **options)
    expected = restride.read("-scan.tif", **options)
    assert_array_equal(np.load("-out.npy"), expected, strict=True)
    assert (report["shape"], report["dtype"]) == (expected.shape, expected.dtype)


def test_output_keywords(save, monkeypatch):
    monkeypatch.setenv("RESTRIDE_SERVER", "unix:meant-for-connect")
    path, a = save()
    shares = []
    options = {"chunks": (1, 8, 16), "levels": 2, "compression": "zstd", "zarr_version": 2}
    restride.convert(path, Path("out"), format="ome.zarr", progress=shares.append, **options)
    image = zarr.open_group("out")
    assert sorted(image.array_keys()) == ["0", "1"] and image["0"].chunks == (1, 8, 16)
    assert_array_equal(image["0"][...], a)
    assert shares == sorted(set(shares)) and shares[-1] == 1

    with tifffile.TiffWriter("two.ome.tif") as writer:
        for series in (a[0], a[1, :5]):
            writer.write(series)
    restride.convert("two.ome.tif", output="s{series}.npy", series="all")
    assert_array_equal(np.load("s1.npy"), a[1, :5])
    restride.convert([a[2].T, a[3].T], output="s1.npy", overwrite=True)
    assert_array_equal(np.load("s1.npy"), a[2:4].transpose(0, 2, 1))


def test_errors_and_warnings_are_the_packages(save):
    path, _ = save()
    with pytest.warns(restride.Warning, match="were clipped") as caught:
        restride.convert(path, output="out.npy", dtype="uint8")
    assert caught[0].filename == __file__
    for source, options, code, message in [
        (path, {}, "already_exists", r"out\.npy"),
        ("absent.tif", {"overwrite": True}, "not_found", r"absent\.tif"),
        (path, {"compression": "rar"}, "invalid_request", "rar"),
        (path, {"levels": True}, "invalid_request", "cannot use levels=True"),
        (path, {"channel_names": ["a,b"]}, "invalid_request", "comma"),
        (path, {"to": "cuda"}, "invalid_request", "no keyword 'to'"),
    ]:
        with pytest.raises(restride.Error, match=message) as caught:
            restride.convert(source, output="out.npy", **options)
        assert caught.value.code == code
    with pytest.raises(TypeError, match="needs output="):
        restride.convert(path, compression="zstd")


ENDLESS = """
import restride, signal, threading
for _ in range(8):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
slow = {"bin": "Y=8,X=64", "dtype": "uint8", "threads": 1, "backend": "cpu"}
try:
    restride.convert("endless.npy", output="out/a.zarr", progress=print, **slow)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_conversion_leaves_nothing(script, tmp_path, monkeypatch, number):
    write_endless_input(tmp_path / "endless.npy")
    os.mkdir("out")
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    process = script(ENDLESS)
    wait_until(lambda: os.listdir("out"))
    (program,) = (c for c in psutil.Process(process.pid).children() if c.name() == "restride")
    process.send_signal(number)
    if number == signal.SIGINT:
        assert process.stdout.read().endswith("interrupted\n")
        assert is_gone(program) and os.listdir("tmp") == []
    wait_until(lambda: is_gone(program))
    assert os.listdir("out") == []
    wait_until(lambda: os.listdir("tmp") == [])
