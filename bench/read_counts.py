"""Counts the reads and opens of jobs that are slow on network storage if there are many.

Usage: read_counts.py [BIN_FOLDER...]   It needs strace, NumPy, tifffile and imagecodecs.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

WIDTH = 2048
JOBS = {
    "256 columns of 32 plain frames": "plain.tif --select X=0:256 -o out.npy",
    "8 LZW frames with two-row strips": "lzw.tif -o out.npy",
    "YXI over 1,000 files of 64 rows": "files/f0???.tif --order YXI -o out.npy",
    "sinograms of 1,200 such files to .npy": "files --order YIX -o out.npy",
    "the same to standard output": "files --order YIX -o -",
    "the same in 64 MiB": "files --order YIX -o - --memory 64M",
}


def write_inputs(folder: Path) -> None:
    frame = np.random.default_rng(0).poisson(300, (WIDTH, WIDTH)).astype(np.uint16)
    tifffile.imwrite(folder / "plain.tif", np.broadcast_to(frame, (32, WIDTH, WIDTH)))
    tifffile.imwrite(folder / "lzw.tif", [frame] * 8, compression="lzw", rowsperstrip=2)
    (folder / "files").mkdir()
    for number in range(1200):
        tifffile.imwrite(folder / f"files/f{number:04}.tif", frame[number : number + 64])


def count_calls(program: Path, job: str, folder: Path) -> str:
    trace = ["strace", "-f", "-c", "-o", "calls", "-e", "trace=read,pread64,preadv,open,openat"]
    command = [str(program), "convert", *job.split(), "--backend", "cpu", "--overwrite", "--quiet"]
    subprocess.run([*trace, *command], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    rows = [line.split() for line in (folder / "calls").read_text().splitlines()]
    reads, opens = (
        sum(int(row[3]) for row in rows if re.search(name, row[-1])) for name in ("read", "open")
    )
    return f"{reads:>7,} reads {opens:>7,} opens"


def main() -> None:
    builds = [Path(each).resolve() for each in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        for title, job in JOBS.items():
            counts = [
                count_calls(build / "restride", job, Path(name))
                for build in builds or [Path(__file__).resolve().parents[1] / "build" / "bin"]
            ]
            print(f"{title:<42}", *counts, sep="  ", flush=True)


if __name__ == "__main__":
    main()
