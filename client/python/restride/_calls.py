"""The calls that need no `connect`. They take this machine's paths, as the built-in `open` does."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import NDArray

from ._assembly import Block
from ._client import Client
from ._daemon import for_other_process
from ._dataset import Dataset, entries_of
from ._errors import BadKeywordError, os_errors
from ._lazy import LazyArray
from ._options import (
    REFERENCES,
    DenseOptions,
    Options,
    Path,
    Paths,
    ReadOptions,
    Source,
    as_paths,
    is_reference_word,
    sources_by_role,
)
from ._shared import shared_daemon
from ._statistics import Statistics
from ._transfer import Progress
from ._urls import is_url
from ._writing import OutputOptions, write

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _absolute(path: str) -> str:
    if not path or os.path.isabs(path) or is_url(path):
        return for_other_process(path)
    with os_errors("find the current folder"):
        # Not normalised, since ".." after a link is not the folder before it.
        return os.path.join(os.getcwd(), path)


def _anchored(source: Any, is_reference: bool = False) -> Any:
    """An input as it stays, whatever the current folder becomes."""
    paths = as_paths(source)
    if paths is None:
        return source
    return [path if is_reference and is_reference_word(path) else _absolute(path) for path in paths]


def _anchored_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = (role for role in REFERENCES if options.get(role) is not None)
    return {**options, **{role: _anchored(options[role], True) for role in given}}


def _has_arrays(source: Source, options: Mapping[str, Any]) -> bool:
    return None in map(as_paths, sources_by_role(source, options).values())


def _client(options: Mapping[str, Any]) -> Client:
    return Client(shared_daemon(options.get("to"), options))


@overload
def read(
    source: Source,
    *,
    out: NDArray[Any] | None = ...,
    progress: Progress | None = ...,
    **options: Unpack[DenseOptions],
) -> NDArray[Any]: ...
@overload
def read(
    source: Source,
    *,
    to: object = ...,
    out: NDArray[Any] | None = ...,
    progress: Progress | None = ...,
    **options: Unpack[Options],
) -> Any: ...
def read(source: Source, **options: Any) -> Any:
    """Converts files, folders, globs, URLs or arrays, on a private daemon that starts when needed.

    `to="cuda"` leaves the result on the GPU, `out` is an array to fill, and `progress` is called
    with the fraction done. The other keywords are the flags' names.
    """
    client = _client(options)
    run = client.convert if _has_arrays(source, options) else client.read
    return run(_anchored(source), **_anchored_options(options))


@overload
def convert(
    source: Source,
    output: Path,
    *,
    progress: Progress | None = ...,
    **options: Unpack[OutputOptions],
) -> dict[str, Any]: ...
@overload
def convert(
    source: Source,
    *,
    to: object = ...,
    out: NDArray[Any] | None = ...,
    progress: Progress | None = ...,
    **options: Unpack[Options],
) -> Any: ...
def convert(source: Source, output: Path | None = None, **options: Any) -> Any:
    """Writes `output` as `restride convert` does, and returns what its `--json` reports.

    The keywords are that command's flags. With no `output`, this is `read`.
    """
    if output is not None:
        return write(source, output, **options)
    for name in (
        options.keys() & OutputOptions.__annotations__.keys() - Options.__annotations__.keys()
    ):
        raise BadKeywordError(f"the keyword {name!r} needs output=")
    return read(source, **options)


def blocks(
    source: Source,
    *,
    size: int | str = "64M",
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Iterator[Block]:
    """Yields `(where, block)`, such that `read(...)[where]` is `block`, in memory order.

    A block has at most `size` bytes, or one row.
    """
    return _client(options).blocks(
        _anchored(source),
        size=size,
        upload=_has_arrays(source, options),
        progress=progress,
        **_anchored_options(options),
    )


def stats(
    source: Source,
    *,
    percentiles: Iterable[float] | float = (),
    progress: Progress | None = None,
    **options: Unpack[DenseOptions],
) -> Statistics | list[Statistics]:
    """The count, extremes, mean, deviation and percentiles of the finite values that `read` would
    give. With `per`, a list of those for each index."""
    return _client(options).stats(
        _anchored(source),
        percentiles=percentiles,
        upload=_has_arrays(source, options),
        progress=progress,
        **_anchored_options(options),
    )


def open(path: Paths, **options: Unpack[DenseOptions]) -> LazyArray:
    """What `read` would give, as an array that reads only what is indexed."""
    return _client(options).open(_anchored(path), **_anchored_options(options))


def info(path: Paths, **options: Unpack[ReadOptions]) -> dict[str, Any]:
    """What the files hold, with the fields of `restride info --json`."""
    return _client(options).info(_anchored(path), **options)


def dataset(paths: Iterable[Paths], **options: Unpack[DenseOptions]) -> Dataset:
    """What `open` would give for each entry of `paths`. No file is opened until it is used."""
    daemon = shared_daemon(None, options)
    made = Dataset(daemon, list(map(_anchored, entries_of(paths))), _anchored_options(options))
    # Started now, it serves all the workers that a loader goes on to make.
    daemon.session()
    return made
