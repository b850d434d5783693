#!/usr/bin/env python3
"""Time whole `restride convert` runs, beside tifffile and NumPy on the same cores.

peers     four jobs on 512 MiB
reversal  all axes of compressed frames reversed within a small budget, at two sizes
backends  the CPU against the GPU and `auto`, start-up included
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

FRAME_BYTES = 2048 * 2048 * 2
PEER = """
import os, sys, numpy, tifffile
stack = tifffile.imread(sys.argv[1], maxworkers=len(os.sched_getaffinity(0)))
order = ["IYX".index(axis) for axis in sys.argv[3]]
numpy.save(sys.argv[2], numpy.ascontiguousarray(stack.transpose(order)))
"""


class Usage(NamedTuple):
    seconds: float
    peak_mib: float


def measure(command: list[str | Path], output: Path) -> Usage:
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    # Through time(1), since a child forked from here would count this process's memory as its own.
    done = subprocess.run(["time", "-f", "%M", *command], check=True, stderr=subprocess.PIPE)
    return Usage(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024)


def sample(restride: Path, path: Path, frames: int, compression: str) -> Path:
    size = ["--frames", str(frames), "--height", "2048", "--width", "2048"]
    subprocess.run(
        [restride, "sample", path, *size, "--compression", compression, "-q"], check=True
    )
    return path


def convert(restride: Path, stack: Path, output: Path, order: str, *flags: str) -> Usage:
    command: list[str | Path] = [restride, "convert", stack, "-o", output, "--order", order]
    backend = [] if "--backend" in flags else ["--backend", "cpu"]
    return measure([*command, *backend, "-q", *flags], output)


def against_tifffile(restride: Path, folder: Path, repeats: int) -> None:
    plain = sample(restride, folder / "plain.tif", 64, "none")
    lzw = sample(restride, folder / "lzw.tif", 64, "lzw")
    ours, theirs = folder / "ours.npy", folder / "theirs.npy"
    cases = [("plain copy", plain, "IYX"), ("sinogram order", plain, "YIX")]
    cases += [("frames transposed", plain, "IXY"), ("LZW", lzw, "IYX")]
    print(f"{'512 MiB':<20}{'restride':>10}{'tifffile':>10}{'ratio':>8}")
    for name, stack, order in cases:
        peer: list[str | Path] = [sys.executable, "-c", PEER, stack, theirs, order]
        runs = [
            (convert(restride, stack, ours, order), measure(peer, theirs)) for _ in range(repeats)
        ]
        if not np.array_equal(np.load(ours), np.load(theirs)):
            sys.exit(f"{name}: the arrays differ")
        mine, other = (statistics.median(run[side].seconds for run in runs) for side in (0, 1))
        print(f"{name:<20}{mine:>9.3f}s{other:>9.3f}s{other / mine:>8.2f}")


def bounded_reversal(restride: Path, folder: Path, repeats: int) -> None:
    print(f"\n{'XYI, --memory 64M':<20}{'seconds':>10}{'ns/byte':>10}{'peak MiB':>10}")
    for frames in (8, 80):
        stack = sample(restride, folder / f"{frames}.tif", frames, "lzw")
        output = folder / "reversed.npy"
        runs = [convert(restride, stack, output, "XYI", "--memory", "64M") for _ in range(repeats)]
        if not np.array_equal(np.load(output).T, tifffile.imread(stack)):
            sys.exit("reversal: the arrays differ")
        seconds = statistics.median(run.seconds for run in runs)
        per_byte = seconds / (frames * FRAME_BYTES) * 1e9
        peak = max(run.peak_mib for run in runs)
        print(f"{f'{8 * frames} MiB':<20}{seconds:>10.3f}{per_byte:>10.2f}{peak:>10.0f}")


def compare_backends(restride: Path, folder: Path, repeats: int) -> None:
    backends = ["cpu", "cuda", "auto"]
    print(f"\n{'IXY, seconds':<24}" + "".join(f"{backend:>8}" for backend in backends))
    for frames, compression, threads in [
        (8, "lzw", 0),
        (256, "lzw", 0),
        (256, "lzw", 2),
        (64, "none", 0),
    ]:
        stack = folder / f"{frames}-{compression}.tif"
        if not stack.exists():
            sample(restride, stack, frames, compression)
        limit = ["--threads", str(threads)] if threads else []
        print(f"{8 * frames} MiB {compression}, {threads or 'all'} cores".ljust(24), end="")
        for backend in backends:
            output, flags = folder / f"{backend}.npy", ["--backend", backend, *limit]
            runs = [convert(restride, stack, output, "IXY", *flags) for _ in range(repeats)]
            print(f"{statistics.median(run.seconds for run in runs):>8.2f}", end="")
            subprocess.run(["cmp", output, folder / "cpu.npy"], check=True)
        print()


def main() -> None:
    parts = {"peers": against_tifffile, "reversal": bounded_reversal, "backends": compare_backends}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--restride", type=Path, default=Path("build/bin/restride"))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores, tifffile {tifffile.__version__}")
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](options.restride, Path(folder), options.repeats)


if __name__ == "__main__":
    main()
