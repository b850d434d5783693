#!/usr/bin/env python3
"""Time `restride batch`, start-up included, beside what users would run instead.

frames  many single-frame files, on the CPU, against a tifffile loop
lzw     LZW stacks to transposed frames, against libtiff (through OpenCV) in several processes

Inputs are in the page cache. A peer's time leaves out starting Python and its imports.
"""

import argparse
import filecmp
import importlib
import json
import multiprocessing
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

Pair = tuple[Path, Path]
Peer = Callable[[list[Pair]], None]


def tifffile_loop(pairs: list[Pair]) -> None:
    for source, output in pairs:
        np.save(output, tifffile.imread(source))


def transpose_with_opencv(pair: Pair) -> None:
    cv2 = importlib.import_module("cv2")
    _, frames = cv2.imreadmulti(str(pair[0]), flags=cv2.IMREAD_UNCHANGED)
    header = {
        "descr": "<u2",
        "fortran_order": False,
        "shape": (len(frames), *frames[0].shape[::-1]),
    }
    with pair[1].open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for frame in frames:
            file.write(cv2.transpose(frame).data)


def opencv_pool(processes: int) -> Peer:
    importlib.import_module("cv2").setNumThreads(1)

    def convert(pairs: list[Pair]) -> None:
        with multiprocessing.get_context("fork").Pool(processes) as pool:
            pool.map(transpose_with_opencv, pairs, chunksize=1)

    return convert


def make_inputs(restride: str, folder: Path, count: int, flags: list[str]) -> list[Path]:
    """Copies of a few samples, so that outputs that were mixed up would show."""
    distinct = 3
    folder.mkdir()
    paths = [folder / f"stack{number}.tif" for number in range(count)]
    for number, path in enumerate(paths):
        if number < distinct:
            subprocess.run([restride, "sample", path, f"--seed={number}", "-q", *flags], check=True)
        else:
            shutil.copyfile(paths[number % distinct], path)
    return paths


def compare(
    restride: str, sources: list[Path], flags: list[str], peer: Peer, repeats: int
) -> dict[str, float]:
    """Alternate the two, check that they write the same files, and give the median times."""
    inputs = sources[0].parent
    out, reference = inputs.with_name("out"), inputs.with_name("reference")
    pairs = [(source, out / f"{source.stem}.npy") for source in sources]
    # Keeping a few of the peer's outputs, not all, halves the space that the run needs.
    checked = [output.name for _, output in pairs[:: max(1, len(pairs) // 8)]]

    def timed(work: Callable[[], object]) -> float:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        os.sync()
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    ours, theirs = [], []
    command = [restride, "batch", str(inputs), "-o", str(out), "--quiet", *flags]
    reference.mkdir()
    for _ in range(repeats):
        theirs.append(timed(lambda: peer(pairs)))
        for name in checked:
            (out / name).replace(reference / name)
        ours.append(timed(lambda: subprocess.run(command, check=True)))
        if filecmp.cmpfiles(out, reference, checked, shallow=False)[0] != checked:
            raise SystemExit("restride and its peer wrote different arrays")
    gigabytes = sum(output.stat().st_size for _, output in pairs) / 1e9
    seconds, peer_seconds = statistics.median(ours), statistics.median(theirs)
    return {
        "gb_per_s": gigabytes / seconds,
        "seconds": seconds,
        "peer_seconds": peer_seconds,
        "times_peer": peer_seconds / seconds,
    }


def parse_arguments() -> argparse.Namespace:
    built = Path(__file__).resolve().parents[1] / "build" / "bin" / "restride"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", choices=["frames", "lzw"])
    parser.add_argument("--restride", default=str(built) if built.exists() else "restride")
    parser.add_argument("--folder", help="for the files; a full lzw run needs 32 GiB")
    parser.add_argument("--files", type=int, help="default: 2000 for frames, 64 for lzw")
    parser.add_argument("--mib", type=int, default=256, help="the size of an lzw stack")
    parser.add_argument("--processes", type=int, default=16, help="for OpenCV")
    parser.add_argument("--backend", help="default: cpu for frames, cuda for lzw")
    parser.add_argument("--flags", default="", help="more for restride, as in --flags='--jobs 8'")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    peer: Peer
    if args.case == "frames":
        count, sample = args.files or 2000, ["--frames=1"]
        flags, peer = [f"--backend={args.backend or 'cpu'}"], tifffile_loop
    else:
        count = args.files or 64
        frames = max(2, args.mib // 8)
        sample = [f"--frames={frames}", "--height=2048", "--width=2048", "--compression=lzw"]
        flags = [f"--backend={args.backend or 'cuda'}", "--order=IXY"]
        peer = opencv_pool(args.processes)
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        sources = make_inputs(args.restride, Path(folder, "in"), count, sample)
        row = compare(args.restride, sources, flags + args.flags.split(), peer, args.repeats)
    if args.json:
        print(json.dumps([{"case": args.case, "files": count, **row}]))
    else:
        print(f"{args.case}, {count} files:", *(f"{key} {row[key]:.3g}" for key in row), sep="  ")


if __name__ == "__main__":
    main()
