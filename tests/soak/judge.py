"""Whether the daemon's measurements, taken at rest after each round, show a leak."""

LEAST_ROUNDS = 4
SLACK = {"uncached_mib": 32, "descriptors": 4, "open_inputs": 64}


def judge(rounds, peak_mib, memory_mib, backend):
    """The first half warms the caches and the allocator, and the second must add little to it."""
    failures = [f"held at rest: {each['held']}" for each in rounds if each["held"]]
    if len(rounds) < LEAST_ROUNDS:
        return [*failures, f"judging growth needs {LEAST_ROUNDS} rounds"]
    # The engine's cache of buffers may go on growing, since it counts against the budget.
    rounds = [each | {"uncached_mib": each["resident_mib"] - each["cached_mib"]} for each in rounds]
    for name, slack in SLACK.items():
        values = [each[name] for each in rounds]
        if values[-1] > max(values[: len(values) // 2]) + slack:
            failures.append(f"{name} grew: {values}")
    # The CUDA driver's own memory is outside the budget.
    if backend == "cpu" and peak_mib > memory_mib + 150:
        failures.append(f"the peak of {peak_mib} MiB is more than 150 MiB over --memory")
    return failures
