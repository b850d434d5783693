#!/usr/bin/env python3
"""Times the Python client against a warm daemon, on stacks in the page cache.

`restride` and `restrided` come from the PATH, and the package must be installed. The `cuda` case
needs PyTorch and OpenCV. Every result is compared with tifffile's reading of the same pixels.
"""

import argparse
import concurrent.futures
import functools
import importlib
import json
import mmap
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import restride
import tifffile
from numpy.typing import NDArray
from restride._wire import pb

SIDE = 2048
WINDOW = 256
CORES = len(os.sched_getaffinity(0))
Row = dict[str, Any]


class Bench:
    def __init__(self, folder: Path, frames: int, repeats: int, client: restride.Client) -> None:
        self.repeats, self.client = repeats, client
        self.plain, self.lzw = folder / "none.tif", folder / "lzw.tif"
        size = [f"--frames={frames}", f"--height={SIDE}", f"--width={SIDE}", "--quiet"]
        for path in (self.plain, self.lzw):
            command = ["restride", "sample", str(path), f"--compression={path.stem}", *size]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        self.expected: NDArray[Any] = tifffile.imread(self.plain)

    def speeds(
        self, job: Callable[[], Any], is_right: Callable[[Any], bool], is_slow: bool = False
    ) -> tuple[float, float]:
        """GB/s of the first call, and the median of the rest. Each result is dropped in turn."""
        speeds = []
        for _ in range(1 + (max(self.repeats // 3, 1) if is_slow else self.repeats)):
            start = time.perf_counter()
            result = job()
            speeds.append(self.expected.nbytes / 1e9 / (time.perf_counter() - start))
            if not is_right(result):
                raise SystemExit("a result is wrong")
            del result
        return speeds[0], statistics.median(speeds[1:])

    def check_and_poison(self, got: NDArray[Any]) -> bool:
        """Poisoned, since the daemon may reuse the memory for the next result."""

        def check(frame: int) -> bool:
            is_equal = np.array_equal(got[frame], self.expected[frame])
            got[frame, ::16] = 0xDEAD
            return is_equal

        with concurrent.futures.ThreadPoolExecutor(CORES) as pool:
            return got.shape == self.expected.shape and all(pool.map(check, range(len(got))))


def to_cuda(bench: Bench, _: str) -> list[Row]:
    torch, cv2 = importlib.import_module("torch"), importlib.import_module("cv2")
    expected = torch.from_numpy(bench.expected.view(np.int16)).cuda()

    def is_right(tensor: Any) -> bool:
        is_equal = bool(torch.equal(tensor.view(torch.int16), expected))
        tensor.view(torch.int16).fill_(-1)
        torch.cuda.synchronize()
        return is_equal

    pinned = torch.empty(expected.shape, dtype=torch.int16, pin_memory=True)
    uploaded = torch.empty_like(expected)

    def decode_share(frames: NDArray[Any]) -> None:
        for first in frames[::4].tolist():
            count = min(4, int(frames[-1]) + 1 - first)
            _, pages = cv2.imreadmulti(str(bench.lzw), first, count, flags=cv2.IMREAD_UNCHANGED)
            for frame, page in enumerate(pages, first):
                pinned[frame].numpy()[...] = page.view(np.int16)
                uploaded[frame].copy_(pinned[frame], non_blocking=True)

    def with_libtiff() -> Any:
        with concurrent.futures.ThreadPoolExecutor(CORES) as pool:
            list(pool.map(decode_share, np.array_split(np.arange(len(expected)), CORES)))
        torch.cuda.synchronize()
        return uploaded

    first, speed = bench.speeds(
        lambda: torch.from_dlpack(bench.client.read(bench.lzw, to="cuda")), is_right
    )
    peer = max(bench.speeds(with_libtiff, is_right, True))
    peers = {"libtiff_gb_per_s": peer, "times_libtiff": speed / peer}
    return [{"case": "lzw-to-cuda", "gb_per_s": speed, "first_gb_per_s": first, **peers}]


def to_shared_memory(bench: Bench, _: str) -> list[Row]:
    def read(client: restride.Client, order: str, touch: bool) -> NDArray[Any]:
        result = client.read(bench.lzw, order=order)
        if touch:
            result.reshape(-1)[:: mmap.PAGESIZE // result.itemsize].max()
        return result.transpose([order.index(axis) for axis in "IYX"])

    rows = []
    for order in ("YIX", "IXY"):
        # A client of its own has no released memory to reuse.
        with restride.connect(bench.client.address) as client:
            (first, speed), (_again, touched) = (
                bench.speeds(
                    functools.partial(read, client, order, touch), bench.check_and_poison, True
                )
                for touch in (False, True)
            )
        others = {"first_gb_per_s": first, "touched_gb_per_s": touched}
        rows.append({"case": f"lzw-to-shared-{order}", "gb_per_s": speed, **others})
    return rows


def over_tcp(bench: Bench, address: str) -> list[Row]:
    request = pb.ReadStackRequest(inputs=pb.Inputs(stack=[str(bench.plain)]))
    with grpc.insecure_channel(address) as channel:
        # This is what a generated stub's constructor does.
        stub = channel.unary_stream(
            "/restride.v1.Restride/ReadStack",
            request_serializer=pb.ReadStackRequest.SerializeToString,
            response_deserializer=pb.ReadStackResponse.FromString,
        )
        _, stock = bench.speeds(
            lambda: sum(1 for _ in stub(request)), lambda count: count > 2, True
        )
    rows = []
    for case, connections in (("tcp", None), ("tcp-one-connection", 1)):
        with restride.connect(address, connections=connections) as client:
            _, speed = bench.speeds(lambda: client.read(bench.plain), bench.check_and_poison, True)
        peers = {"stock_gb_per_s": stock, "share_of_stock": speed / stock}
        rows.append({"case": case, "gb_per_s": speed, **peers})
    return rows


def windows(bench: Bench, address: str) -> list[Row]:
    rows = []
    corners = np.random.default_rng(0).integers(
        (len(bench.expected), SIDE - WINDOW, SIDE - WINDOW), size=(1000, 3)
    )
    for case, server in (("window-unix", bench.client.address), ("window-tcp", address)):
        seconds = []
        with restride.connect(server) as client:
            lazy = client.open(bench.plain)
            for frame, y, x in corners.tolist():
                key = np.s_[frame, y : y + WINDOW, x : x + WINDOW]
                start = time.perf_counter()
                window = lazy[key]
                seconds.append(time.perf_counter() - start)
                if not np.array_equal(window, bench.expected[key]):
                    raise SystemExit("a window is wrong")
        median, slow = np.percentile(seconds, [50, 99]).tolist()
        times = {"median_ms": median * 1e3, "p99_ms": slow * 1e3}
        rows.append({"case": case, "gb_per_s": window.nbytes / 1e9 / median, **times})
    return rows


CASES = {"cuda": to_cuda, "shared": to_shared_memory, "tcp": over_tcp, "window": windows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--frames", type=int, default=512, help="of 8 MiB each")
    parser.add_argument("--repeats", type=int, default=9, help="a third as many for slow calls")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder, restride.local(folder, listen=address) as client:
        bench = Bench(Path(folder), arguments.frames, arguments.repeats, client)
        for row in (row for name in arguments.cases for row in CASES[name](bench, address)):
            rows.append(row)
            if not arguments.json:
                figures = (f"{key} {value:.2f}" for key, value in row.items() if key != "case")
                print(f"{row['case']:20}", *figures, sep="  ", flush=True)
    if arguments.json:
        print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
