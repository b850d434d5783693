"""Overlaps making a stream's next items with using this one."""

import collections
import concurrent.futures
import itertools
from collections.abc import Callable, Generator, Iterator

_DEPTH = 4
#: A short stream is over sooner than a thread starts.
_ITEMS_BEFORE_A_THREAD = 6


def read_ahead(
    frames: Iterator[bytes], interrupt: Callable[[], None]
) -> Generator[bytes, None, None]:
    """The same frames. When the reader stops, `interrupt` must end any wait for the next."""
    count = 0
    for frame in itertools.islice(frames, _ITEMS_BEFORE_A_THREAD):
        count += 1
        yield frame
    if count < _ITEMS_BEFORE_A_THREAD:
        return

    def take() -> bytes | None:
        return next(frames, None)

    with concurrent.futures.ThreadPoolExecutor(1, "restride") as pool:
        pending = collections.deque(pool.submit(take) for _ in range(_DEPTH))
        try:
            while (taken := pending.popleft().result()) is not None:
                pending.append(pool.submit(take))
                yield taken
        finally:
            for future in pending:
                future.cancel()
            interrupt()
