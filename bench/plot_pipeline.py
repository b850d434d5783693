#!/usr/bin/env python3
"""Draw the rows of `restride-bench pipeline --json`, from standard input, as a bar chart."""

import argparse
import json
import sys

from matplotlib.figure import Figure

CASES = {
    "lzw-2": "LZW, 2 rows a strip",
    "lzw-64": "LZW, 64 rows",
    "lzw-2048": "LZW, one strip",
    "uncompressed": "uncompressed",
}
# Each bar's label, row, field and colour.
BARS = [
    ("libtiff on all cores, no transpose", "cpu", "libtiff_gb_per_s", "#999999"),
    ("restride, CPU", "cpu", "gb_per_s", "#e69f00"),
    ("restride, GPU", "cuda", "gb_per_s", "#0072b2"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    picture = parser.parse_args().picture
    rows = {row["case"]: row for row in json.load(sys.stdin)}
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    plot = figure.subplots()
    for place, (label, backend, field, colour) in enumerate(BARS):
        rates = [rows[f"{case}-{backend}"][field] for case in CASES]
        centres = [index + 0.27 * (place - 1) for index in range(len(CASES))]
        plot.bar_label(plot.bar(centres, rates, 0.27, label=label, color=colour), fmt="%.1f")
    plot.set_xticks(range(len(CASES)), list(CASES.values()))
    plot.set_ylabel("decoded GB/s")
    plot.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
