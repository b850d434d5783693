"""Soaks a daemon on loopback with mixed requests, a tenth of them cancelled, stalled or malformed.

Exits with 1 on a wrong byte, a wrong outcome, a crash, or memory or descriptors that grow.
"""

import argparse
import collections
import json
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from support.programs import Daemon, free_address, scrape

from soak.cases import large_cases, small_cases
from soak.clients import STALL_SECONDS, Client
from soak.judge import LEAST_ROUNDS, judge

MIB = 1 << 20
# Requests in a thousand: the action, and whether it takes a large stack.
MIX = {
    (Client.read, False): 540,
    (Client.upload, False): 300,
    (Client.inspect, False): 45,
    (Client.read, True): 10,
    (Client.upload, True): 5,
    (Client.cancel, False): 10,
    (Client.cancel, True): 10,
    (Client.miss_deadline, True): 10,
    (Client.disconnect, True): 10,
    (Client.stall_reading, True): 8,
    (Client.stall_uploading, False): 7,
    (Client.send_noise, False): 15,
    (Client.ask_wrongly, False): 15,
    (Client.upload_damage, False): 15,
}
GAUGES = [
    "running_requests",
    "queued_requests",
    "memory_in_use_bytes",
    "spool_bytes",
    "spill_bytes",
]


def parse_flags():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=10, help="the daemon is measured after each")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--memory", type=int, default=256, metavar="MIB")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    if flags.rounds < LEAST_ROUNDS:
        parser.error(f"judging growth needs at least {LEAST_ROUNDS} rounds")
    return flags


def draw_requests(rng, root, count):
    cases = {False: small_cases(rng, root), True: large_cases(rng, root)}
    thousand = [kind for kind, share in MIX.items() for _ in range(share)]
    kinds = [thousand[at * len(thousand) // count] for at in rng.permutation(count)]
    return [(action, cases[large][rng.integers(len(cases[large]))]) for action, large in kinds]


def run_round(clients, requests):
    """Returns a line for each request that went wrong."""
    queue, failures = iter(requests), []

    def work(client):
        with client.channel:
            for action, case in queue:
                try:
                    action(client, case)
                except Exception as error:
                    cause = " ".join(str(error).split())[:200]
                    failures.append(f"{action.__name__} {case.inputs} {case.conversion}: {cause}")

    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(work, clients))
    return failures


def measure_at_rest(process, metrics, root):
    deadline = time.monotonic() + 20
    while True:
        time.sleep(0.3)
        values = scrape(metrics)
        held = {name: values[f"restride_{name}"] for name in GAUGES if values[f"restride_{name}"]}
        if not held or time.monotonic() > deadline:
            break
    # A bounded cache keeps recent inputs open, so those are counted apart.
    inputs = sum(Path(each.path).is_relative_to(root) for each in process.open_files())
    return {
        "resident_mib": round(process.memory_info().rss / MIB),
        "cached_mib": round(values["restride_memory_cached_bytes"] / MIB),
        "descriptors": process.num_fds() - inputs,
        "open_inputs": inputs,
        "threads": process.num_threads(),
        "held": held,
    }


def soak(flags, root):
    rng = np.random.default_rng(flags.seed)
    requests = draw_requests(rng, root, flags.requests)
    metrics, rounds, failures, everyone = free_address(), [], [], []
    settings = ["--root", root, "--backend", flags.backend, "--memory", f"{flags.memory}M"]
    with Daemon(*settings, "--metrics", metrics, "--stall-timeout", STALL_SECONDS) as daemon:
        process, start = psutil.Process(daemon.process.pid), time.monotonic()
        for number in range(flags.rounds):
            seeds = rng.integers(2**60, size=flags.clients)
            clients = [Client(daemon.address, root, np.random.default_rng(each)) for each in seeds]
            failures += run_round(clients, requests[number :: flags.rounds])
            everyone += clients
            if daemon.process.poll() is not None:
                sys.exit(f"the daemon ended with {daemon.process.poll()}:\n{daemon.log()[-4000:]}")
            rounds.append(measure_at_rest(process, metrics, root))
            print(f"round {number + 1}: {rounds[-1]}, {len(failures)} failures", file=sys.stderr)
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak_mib = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024
        seconds = time.monotonic() - start
    if daemon.process.returncode != 0:
        failures.append(f"after SIGTERM the daemon ended with {daemon.process.returncode}")
    retries = sum(client.retries for client in everyone)
    if retries > 1 + flags.requests // 500:
        failures.append(f"the daemon cancelled {retries} calls that were not meant to stall")
    return {
        "seconds": round(seconds),
        "requests": collections.Counter(action.__name__ for action, _ in requests),
        "outcomes": collections.Counter(re.findall(r'"outcome":"(\w+)"', daemon.log())),
        "backends": collections.Counter(re.findall(r'"backend":"(\w+)"', daemon.log())),
        "checked_mib": sum(client.checked_bytes for client in everyone) // MIB,
        "retries": retries,
        "peak_mib": peak_mib,
        "at_rest": {name: [each[name] for each in rounds] for name in rounds[0] if name != "held"},
        "failures": failures[-20:] + judge(rounds, peak_mib, flags.memory, flags.backend),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = soak(parse_flags(), Path(folder).resolve())
    print(json.dumps(report))
    sys.exit(1 if report["failures"] else 0)
