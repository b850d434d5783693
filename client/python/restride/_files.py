"""Finds the local files that an input needs. The daemon orders and checks them."""

import contextlib
import fnmatch
import html
import os
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from ._errors import Error, os_errors

_TIFF_EXTENSIONS = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".stk", ".lsm")
_COMPANION_EXTENSIONS = (".ome", ".xml")
_MOST_METADATA_BYTES = 1 << 28
_OME_ROOT = re.compile(r"<(?:\w+:)?OME\s[^>]*")
_OME_REFERENCE = re.compile(r"<(?:\w+:)?(?:UUID|BinaryOnly)\b([^>]*)>([^<]*)")


def _is_tiff_name(path: str) -> bool:
    name = os.path.basename(path).lower()
    return name.endswith(_TIFF_EXTENSIONS) and not name.startswith(".")


def _is_companion_name(path: str) -> bool:
    return path.lower().endswith(_COMPANION_EXTENSIONS)


def _match(pattern: str) -> list[str]:
    """Unlike in `glob`, a name such as "scan [2]" stands for itself where it exists."""
    if os.path.exists(pattern) or not re.search(r"[*?[]", pattern):
        return [pattern] if os.path.exists(pattern) else []
    parent, name = os.path.split(pattern)
    matches = []
    for folder in filter(os.path.isdir, _match(parent)) if parent else [""]:
        names = [name]
        if not os.path.exists(os.path.join(folder, name)):
            names = fnmatch.filter(os.listdir(folder or "."), name.replace("[^", "[!"))
            names = [each for each in names if name.startswith(".") or not each.startswith(".")]
        matches += [os.path.join(folder, each) for each in names]
    return matches


def _expand(given: str) -> Iterator[str]:
    matches = _match(given)
    if not matches and re.search(r"[*?[]", given):
        raise Error(f"no file matches {given}", "not_found")
    for path in list(filter(_is_tiff_name, matches)) or matches or [given]:
        if not os.path.isdir(path):
            yield path
            continue
        inside = (os.path.join(path, name) for name in os.listdir(path) if _is_tiff_name(name))
        tiffs = [tiff for tiff in inside if not os.path.isdir(tiff)]
        if not tiffs:
            raise Error(f"the folder {path} holds no TIFF file", "not_found")
        yield from tiffs


def _first_description(file: BinaryIO, most_bytes: int) -> bytes:
    description_tag, bigtiff_version = 270, 43
    order = {b"II": "<", b"MM": ">"}.get(file.read(2))
    if order is None:
        return b""

    def take(layout: str) -> tuple[int, ...]:
        return struct.unpack(order + layout, file.read(struct.calcsize(order + layout)))

    is_big = take("H") == (bigtiff_version,)
    file.seek(take("4xQ" if is_big else "I")[0])
    for _ in range(min(take("Q" if is_big else "H")[0], 1 << 16)):
        tag, length, offset = take("H2xQQ" if is_big else "H2xII")
        if tag == description_tag:
            file.seek(offset)
            return file.read(min(length, most_bytes))
    return b""


def _ome_text(path: str, most_bytes: int) -> str:
    """Empty if there is none. Damage is for the daemon to report."""
    with contextlib.suppress(OSError, ValueError, OverflowError, struct.error):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                is_xml = _is_companion_name(path)
                raw = file.read(most_bytes) if is_xml else _first_description(file, most_bytes)
            is_wide = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
            text = raw.decode("utf-16", "replace") if is_wide else os.fsdecode(raw)
            return text if _OME_ROOT.search(text) else ""
    return ""


def _attribute(attributes: str, name: str) -> str:
    match = re.search(rf"""\s(?:{name})\s*=\s*(["'])(.*?)\1""", attributes)
    return html.unescape(match[2]) if match else ""


def _uuid(path: str) -> str:
    root = _OME_ROOT.search(_ome_text(path, 1 << 14))
    return _attribute(root[0], "UUID") if root else ""


def _may_be_in_a_set(path: str) -> bool:
    """Metadata must not be able to send just any file of this machine to a daemon."""
    return (_is_tiff_name(path) or _is_companion_name(path)) and os.path.isfile(path)


def _named_by_metadata(path: str) -> list[str]:
    """The other files of the OME set that `path` describes, by name or, if renamed, by UUID."""
    folder = os.path.dirname(path)
    references = {
        (_attribute(tag, "FileName|MetadataFile"), _attribute(tag, "UUID") or content.strip())
        for tag, content in set(_OME_REFERENCE.findall(_ome_text(path, _MOST_METADATA_BYTES)))
    }
    found, renamed = [], set()
    for name, uuid in references:
        named = os.path.join(folder, name)
        if exists := _may_be_in_a_set(named):
            found.append(named)
        if uuid and not (exists and _uuid(named) in (uuid, "")):
            renamed.add(uuid)
    if renamed and (renamed := renamed - {_uuid(path)}):
        neighbours = (os.path.join(folder, name) for name in os.listdir(folder or "."))
        found += [each for each in neighbours if _may_be_in_a_set(each) and _uuid(each) in renamed]
    return found


def files_of(inputs: list[str]) -> list[str]:
    """The files that these paths, folders and globs name, and the rest of their OME sets."""
    files: list[str] = []
    described: set[str] = set()
    for given in inputs:
        with os_errors(f"read {given}"):
            for path in _expand(given):
                files.append(path)
                # Each file of a set may repeat the whole list.
                if os.path.normpath(path) in described:
                    continue
                named = _named_by_metadata(path)
                if len(named) == 1 and os.path.normpath(named[0]) not in described:
                    named += _named_by_metadata(named[0])
                files += named
                described.update(map(os.path.normpath, named))
    return files
