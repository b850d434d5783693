"""Writes a result to a file or store, by running `restride convert`."""

import contextlib
import json
import numbers
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._daemon import find_program, for_other_process
from ._errors import Error, os_errors, warn
from ._options import REFERENCES, Options, Path, Source, as_paths, check_keywords
from ._transfer import Progress
from ._upload import as_arrays
from ._wire import ENUMS

_CODES = {number: name for name, number in ENUMS["ErrorCode"].items()}


class OutputOptions(Options, total=False):
    """The other flags of `restride convert`."""

    format: str | None
    overwrite: bool
    sync: bool
    dry_run: bool
    name: str | None
    mat_version: str | float | None
    compression: str | None
    compression_level: int | Literal["fast"] | None
    chunks: Sequence[int] | Mapping[str, int] | str | None
    zarr_version: Literal[2, 3] | None
    levels: int | Literal["auto"] | None
    level_axes: Literal["YX", "ZYX"] | None
    level_mode: Literal["mean", "nearest"] | None
    angles: Path | ArrayLike | None
    spill_dir: Path | None
    server: str | None
    remote: bool
    tls: bool
    tls_ca: Path | None
    tls_cert: Path | None
    tls_key: Path | None
    token_file: Path | None
    connections: int | None
    timeout: float | None
    retry: float | None


_SWITCHES = {name for name, kind in OutputOptions.__annotations__.items() if kind is bool}


def _text(value: Any) -> str:
    """A keyword's value as it is typed on the command line."""
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool | np.bool_):
        raise TypeError("it takes a value, not True or False")
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, slice):
        return ":".join(
            "" if n is None else _text(n) for n in (value.start, value.stop, value.step)
        )
    if isinstance(value, Mapping):
        entries = [axis if n is None else f"{axis}={_text(n)}" for axis, n in value.items()]
    else:
        entries = list(map(_text, value))
    if any("," in entry for entry in entries):
        raise ValueError("an entry cannot hold a comma")
    return ",".join(entries)


def _values(name: str, given: Any, folder: str) -> list[str]:
    """One for each time that the flag is given."""
    if name in ("dtype", "raw_dtype"):
        dtype = np.dtype(given)
        return [dtype.str if dtype.byteorder == ">" else dtype.name]
    if name == "region" and not isinstance(given, str | Mapping):
        return list(map(_text, given))
    if name == "axes" and isinstance(given, Mapping):
        given = {axis: None if size == -1 else size for axis, size in given.items()}
    if name == "angles" and not isinstance(given, str | os.PathLike):
        np.savetxt(path := os.path.join(folder, "angles.txt"), np.ravel(given), "%.17g")
        given = path
    if isinstance(given, Mapping) and not given:
        return []
    return [_text(given)]


def _files(role: str, given: Source, folder: str, are_items: bool = False) -> list[str]:
    """The program reads arrays from .npy files."""
    paths = as_paths(given)
    if paths is None:
        arrays = as_arrays(given, are_items)
        paths = [os.path.join(folder, f"{role} array {n}.npy") for n in range(len(arrays))]
        for path, array in zip(paths, arrays, strict=True):
            np.save(path, array if len(arrays) == 1 else np.ascontiguousarray(array))
    return list(map(for_other_process, paths))


def _flag(name: str, values: Iterable[str]) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    for value in values:
        if "\0" in value:
            raise Error(f"{name} cannot hold a NUL character")
        # Only after "=" may a value start with "-", and only apart with "[" or be empty.
        yield from [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def _arguments(source: Source, options: Mapping[str, Any], folder: str) -> Iterator[str]:
    are_items = options.get("pack") in ("ragged", "padded") and options.get("region") is None
    for path in _files("stack", source, folder, are_items):
        yield os.path.join(".", path) if path.startswith("-") else path
    for name, given in options.items():
        if given is None:
            continue
        try:
            if name in REFERENCES:
                yield from _flag(name, _files(name, given, folder))
            elif name not in _SWITCHES:
                yield from _flag(name, _values(name, given, folder))
            elif given not in (True, False):
                raise ValueError("it must be True or False")
            elif given:
                yield "--" + name.replace("_", "-")
        except (TypeError, ValueError) as error:
            raise Error(f"cannot use {name}={given!r:.100}: {error}") from None


def _follow(lines: Iterable[str], progress: Progress | None) -> Error | None:
    """Reads the program's standard error to its end, and returns the failure that it tells of."""
    message = code = None
    for line in lines:
        word, _, rest = line.rstrip("\n").partition(" ")
        if word == "done" and progress is not None and float(rest) < 1:
            progress(float(rest))
        elif word == "code":
            code = _CODES.get(int(rest))
        elif word == "restride:" and not rest.startswith("warning: "):
            message = rest
    return None if message is None else Error(message, code or "internal")


def _run(command: list[str], progress: Progress | None, folder: str) -> dict[str, Any]:
    variables = {**os.environ, "RESTRIDE_FOR_PARENT": "1"}
    # That one is for `connect`.
    variables.pop("RESTRIDE_SERVER", None)
    with open(os.path.join(folder, "report"), "w+b") as report:
        with os_errors("run restride"):
            program = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=report,
                stderr=subprocess.PIPE,
                env=variables,
                errors="replace",
                # So that Ctrl-C gives it one signal: a second would cut its cleaning short.
                start_new_session=True,
            )
        with program:
            try:
                failure = _follow(program.stderr or (), progress)
            except BaseException:
                program.terminate()
                program.communicate()
                raise
        # Where SIGCHLD is ignored, the status is always 0.
        if failure or program.returncode != 0:
            raise failure or Error(f"restride ended with status {program.returncode}", "internal")
        report.seek(0)
        fields: dict[str, Any] = json.load(report)
        return fields


@contextlib.contextmanager
def _temporary_folder(parent: str | None) -> Iterator[str]:
    """It may hold a large array, so a watchdog removes it, even if this process is killed."""
    with os_errors("make a temporary folder"):
        folder = os.path.abspath(tempfile.mkdtemp(prefix="restride-", dir=parent))
        command = ["/bin/sh", "-c", 'read _; rm -rf "$0"', folder]
        watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield folder
    finally:
        # A forked child may hold the pipe open.
        watchdog.communicate(b"\n")


def write(
    source: Source, output: Path, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    check_keywords(options, OutputOptions)
    command = [find_program("restride"), "convert", "--json", "--quiet"]
    with _temporary_folder(options.get("spill_dir")) as folder:
        with os_errors(f"write to {folder}"):
            target = for_other_process(os.fsdecode(output))
            command += _arguments(source, {**options, "output": target}, folder)
        report = _run(command, progress, folder)
    if progress is not None:
        progress(1.0)
    warn(report["warnings"])
    return {**report, "shape": tuple(report["shape"]), "dtype": np.dtype(report["dtype"])}
