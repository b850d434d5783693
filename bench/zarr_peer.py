#!/usr/bin/env python3
"""Time TIFF to Zarr beside tifffile with zarr-python, at the same chunks, shards and zstd level.

The input is in the page cache. restride's time counts its start-up; the peer's leaves out starting
Python and its imports. CPU seconds are user and system time on all threads.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile
import zarr
from zarr.codecs import ZstdCodec


def copy_with_peer(source: Path, output: Path, model: Path, level: int) -> None:
    """Holding the whole stack lets zarr-python write every shard once, on all its threads."""
    layout = zarr.open_array(model, mode="r")
    zarr.create_array(
        output,
        data=tifffile.imread(source, maxworkers=os.cpu_count()),
        chunks=layout.chunks,
        shards=layout.shards,
        compressors=ZstdCodec(level=level),
    )


def wall_and_cpu_seconds(work: Callable[[], object], output: Path) -> tuple[float, float]:
    shutil.rmtree(output, ignore_errors=True)
    os.sync()
    cpu, start = sum(os.times()[:4]), time.perf_counter()
    work()
    return time.perf_counter() - start, sum(os.times()[:4]) - cpu


def measure(args: argparse.Namespace, folder: Path, codec: str) -> dict[str, object]:
    source, ours, theirs = folder / f"{codec}.tif", folder / "ours.zarr", folder / "theirs.zarr"
    size = [f"--frames={args.frames}", "--height=2048", "--width=2048"]
    subprocess.run(
        [args.restride, "sample", source, "-q", f"--compression={codec}", *size], check=True
    )
    command = [args.restride, "convert", source, "-o", ours, "-q", "--backend=cpu"]
    command += [f"--chunks={args.chunks}", f"--compression-level={args.level}"]
    runs = [
        (
            *wall_and_cpu_seconds(lambda: subprocess.run(command, check=True), ours),
            *wall_and_cpu_seconds(lambda: copy_with_peer(source, theirs, ours, args.level), theirs),
        )
        for _ in range(args.repeats)
    ]
    written, reference = zarr.open_array(ours, mode="r"), zarr.open_array(theirs, mode="r")
    if not np.array_equal(written[...], reference[...]):
        raise SystemExit("restride and its peer wrote different arrays")
    seconds, cpu, peer_seconds, peer_cpu = map(statistics.median, zip(*runs, strict=True))
    return {
        "input": codec,
        "seconds": round(seconds, 2),
        "peer_seconds": round(peer_seconds, 2),
        "times_peer": round(peer_seconds / seconds, 2),
        "cpu_seconds": round(cpu, 2),
        "peer_cpu_seconds": round(peer_cpu, 2),
        "size_over_peer": round(written.nbytes_stored() / reference.nbytes_stored(), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restride", default=Path(__file__).parents[1] / "build/bin/restride")
    parser.add_argument("--folder", help="for the files")
    parser.add_argument("--frames", type=int, default=64, help="of 2048 x 2048 uint16")
    parser.add_argument("--chunks", default="1,512,1024")
    parser.add_argument("--level", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        for codec in "none", "lzw":
            print(json.dumps(measure(args, Path(folder), codec)), flush=True)


if __name__ == "__main__":
    main()
