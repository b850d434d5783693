import json

import numpy as np
import tifffile
from support.programs import run


def test_summary(scan):
    metadata = {"axes": "TZYX", "spacing": 2.5, "unit": "um"}
    stack = np.zeros((3, 2, 16, 32), np.uint16)
    tifffile.imwrite(scan, stack, imagej=True, resolution=(4, 4), metadata=metadata)
    text = run("info", scan).stdout
    for expected in ["TZYX (3 x 2 x 16 x 32)", "uint16", "6 KiB", "imagej", "X 0.25 micrometer"]:
        assert expected in text
    report = json.loads(run("info", scan, "--json").stdout)
    assert (report["shape"], report["dtype"], report["axes"]) == ([3, 2, 16, 32], "uint16", "TZYX")
    assert report["pixel_sizes"]["Z"] == {"size": 2.5, "unit": "micrometer"}


def test_long_lists_are_abridged_only_in_text(tmp_path, write_stack):
    paths = [tmp_path / f"f{number}.tif" for number in range(50)]
    for path in paths:
        write_stack(path, (2, 2))
    text = run("info", tmp_path).stdout
    assert "30 more" in text
    assert [path.name in text for path in paths] == [True] * 10 + [False] * 30 + [True] * 10
    assert json.loads(run("info", tmp_path, "--json").stdout)["files"] == list(map(str, paths))


def test_the_top_level_is_the_chosen_series(scan):
    with tifffile.TiffWriter(scan) as writer:
        writer.write(np.zeros((4, 5), np.uint16), metadata=None)
        writer.write(np.zeros((6, 7), np.float32), metadata=None)
    assert "1: float32 YX (6 x 7)" in run("info", scan).stdout
    assert json.loads(run("info", scan, "--json").stdout)["shape"] == [4, 5]
    report = json.loads(run("info", scan, "--json", "--series", 1).stdout)
    assert (report["shape"], report["dtype"], len(report["series"])) == ([6, 7], "float32", 2)
    assert "no series 2" in run("info", scan, "--series", 2, check=False).stderr
