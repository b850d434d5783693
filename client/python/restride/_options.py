"""Keywords, and the request that they stand for."""

import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._errors import BadKeywordError, Error
from ._wire import ENUMS, Message, pb, to_wire_text

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]
Source: TypeAlias = Paths | ArrayLike | Sequence[ArrayLike]
Selection: TypeAlias = Mapping[str, SupportsIndex | slice] | str


class ReadOptions(TypedDict, total=False):
    """How files become a stack."""

    series: int | None
    level: int
    keep_order: bool
    allow_gaps: bool
    salvage: bool
    join: str | None
    raw_shape: Sequence[int] | str | None
    raw_dtype: DTypeLike | None
    raw_pitch: int | str | None
    raw_offset: int | str | None
    pattern: str | None
    missing: Literal["fill", "drop"] | None
    axes: Mapping[str, int | None] | str | None


class DenseOptions(ReadOptions, total=False):
    """What to make of the stack."""

    rename: Mapping[str, str] | str | None
    pixel_size: Mapping[str, str | float] | str | float | None
    channel_names: Sequence[str] | str | None
    channel_colors: Sequence[str] | str | None
    outliers: float | None
    outlier_size: Literal[3, 5] | None
    outlier_side: Literal["bright", "dark", "both"] | None
    select: Selection | None
    dark: Source | None
    flat: Source | None
    flat_after: Source | None
    reference_mode: Literal["mean", "median"] | None
    air: Selection | None
    clip: tuple[float, float] | str | None
    minus_log: bool
    bin: Mapping[str, int] | str | None
    bin_mode: Literal["mean", "sum", "max", "min"] | None
    bin_first: bool
    project: Mapping[str, str] | str | None
    scale: float | None
    offset: float | None
    rescale: tuple[float | str, float | str] | str | None
    per: str | None
    unclipped: bool
    dtype: DTypeLike | None
    round: Literal["nearest", "down"] | None
    order: str | None
    layout: Literal["c", "f"] | None
    row_align: int | str | None
    fill: float | None
    backend: Literal["auto", "cuda", "cpu"] | None
    memory: int | str | None
    threads: int | None


class Options(DenseOptions, total=False):
    """The keywords of a conversion: the flags' names. None is the same as leaving one out."""

    pack: Literal["dense", "ragged", "padded", "csr"] | None
    region: Selection | Sequence[Selection] | None
    threshold: float | None


def parse_size(size: int | str) -> int:
    if not isinstance(size, str):
        return operator.index(size)
    match = re.fullmatch(r"(\d+)B?|(\d+\.?\d*)([KMGTP])(?:I?B)?", size.upper())
    if match is None:
        raise Error(f"{size!r} is not a size such as 4096, 512M or 1.5G")
    return int(match[1] or float(match[2]) * 1024 ** ("KMGTP".index(match[3]) + 1))


def _letter(axis: str) -> str:
    if not isinstance(axis, str) or not re.fullmatch("[A-Za-z]", axis):
        raise ValueError(f"{axis!r} is not an axis letter")
    return axis.upper()


def _by_axis(given: Any, parse: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
    """The entries of a mapping, or of a text as on the command line."""
    if isinstance(given, str):
        for entry in given.split(","):
            axis, _, text = entry.partition("=")
            yield _letter(axis.strip()), parse(text)
    elif isinstance(given, Mapping):
        yield from ((_letter(axis), value) for axis, value in given.items())
    else:
        raise TypeError("it must be a dict by axis letter")


def _parse_index(text: str) -> int | slice:
    if ":" not in text:
        return int(text)
    return slice(*(int(field) if field.strip() else None for field in text.split(":")))


def axis_selection(axis: str, index: SupportsIndex | slice) -> Message:
    if isinstance(index, bool):
        raise TypeError("a boolean is not an index")
    if not isinstance(index, slice):
        return pb.AxisSelection(axis=axis, index=operator.index(index))
    # As in Python, a bound may lie any distance past the end.
    largest = 2**62
    bounds = {
        name: max(-largest, min(operator.index(bound), largest))
        for name in ("start", "stop", "step")
        if (bound := getattr(index, name)) is not None
    }
    return pb.AxisSelection(axis=axis, **bounds)


def index_of(selection: Message) -> int | slice:
    """The reverse of `axis_selection`."""
    fields = {field.name: value for field, value in selection.ListFields()}
    index: int | slice = fields.get("index", slice(*map(fields.get, ("start", "stop", "step"))))
    return index


def _selection(given: Selection) -> list[Message]:
    return [axis_selection(axis, index) for axis, index in _by_axis(given, _parse_index)]


def _regions(given: Selection | Sequence[Selection]) -> list[Message]:
    windows = [given] if isinstance(given, str | Mapping) else list(given)
    if not windows:
        raise ValueError("it holds no window")
    return [pb.Region(select=_selection(window)) for window in windows]


def _bins(given: Any) -> list[Message]:
    return [pb.AxisSize(axis=axis, size=operator.index(n)) for axis, n in _by_axis(given, int)]


def _regrouping(given: Any) -> list[Message]:
    sizes = dict(entries := list(_by_axis(given, lambda text: int(text) if text else None)))
    if 0 in sizes.values():
        raise ValueError("sizes must be positive, or None for the one that is left out")
    return [pb.AxisSize(axis=axis, size=0 if n in (None, -1) else n) for axis, n in entries]


def _renames(given: Any) -> list[Message]:
    return [pb.AxisRename(axis=old, to=_letter(new)) for old, new in _by_axis(given, str.strip)]


def _pixel_size(axis: str, given: str | float) -> Message:
    if not isinstance(given, str):
        return pb.PixelSize(axis=axis, size=float(given))
    match = re.fullmatch(r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*(.*?)\s*", given)
    if match is None:
        raise ValueError(f"{given!r} is not a size such as '0.5um'")
    return pb.PixelSize(axis=axis, size=float(match[1]), unit=to_wire_text(match[2]))


def _pixel_sizes(given: Any) -> list[Message]:
    if isinstance(given, Mapping):
        return [_pixel_size(axis, size) for axis, size in _by_axis(given, str)]
    if not isinstance(given, str):
        return [_pixel_size("", given)]
    entries = [entry.rpartition("=") for entry in given.split(",")]
    return [_pixel_size(axis and _letter(axis.strip()), size) for axis, _, size in entries]


def _texts(given: Sequence[str] | str) -> list[str]:
    texts = [text.strip() for text in given.split(",")] if isinstance(given, str) else list(given)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("it must be a list of texts")
    return list(map(to_wire_text, texts))


def _one_of(choices: Mapping[str, int]) -> Callable[[str], int]:
    def choose(name: str) -> int:
        if not isinstance(name, str) or name.lower() not in choices:
            raise ValueError(f"it must be one of {', '.join(choices)}")
        return choices[name.lower()]

    return choose


def _dtype(given: DTypeLike) -> int:
    dtype = np.dtype(given)
    if dtype.byteorder == ">":
        raise ValueError("the type must be little-endian")
    return _one_of(ENUMS["DType"])(dtype.name)


def _integer(given: Any) -> int:
    return int(given) if isinstance(given, str) else operator.index(given)


def _integers(given: Any) -> list[int]:
    return list(map(_integer, given.split(",") if isinstance(given, str) else given))


def _flag(given: Any) -> bool:
    if given not in (True, False):
        raise ValueError("it must be True or False")
    return bool(given)


def _projections(given: Any) -> list[Message]:
    mode = _one_of(ENUMS["ProjectionMode"])
    return [pb.Projection(axis=axis, mode=mode(name)) for axis, name in _by_axis(given, str.strip)]


def _pair(given: Any) -> list[Any]:
    bounds = given.split(",") if isinstance(given, str) else list(given)
    if len(bounds) != 2:
        raise ValueError("it must be a low and a high bound")
    return bounds


def _clip(given: Any) -> Message:
    low, high = map(float, _pair(given))
    return pb.ValueRange(low=low, high=high)


def _rescale(given: Any) -> Message:
    fields: dict[str, float] = {}
    for name, bound in zip(("low", "high"), _pair(given), strict=True):
        is_percentile = isinstance(bound, str) and bound.strip().endswith("%")
        fields[name] = float(bound.strip()[:-1] if is_percentile else bound)
        fields[f"{name}_is_percentile"] = is_percentile
    return pb.Rescale(**fields)


_LAYOUTS = {"c": ENUMS["Layout"]["row_major"], "f": ENUMS["Layout"]["column_major"]}

#: For each keyword, its field in the request and what makes the field's value.
_FIELDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "series": ("read.series", _integer),
    "level": ("read.level", _integer),
    "keep_order": ("read.keep_order", _flag),
    "allow_gaps": ("read.allow_gaps", _flag),
    "salvage": ("read.salvage", _flag),
    "join": ("read.join", _letter),
    "raw_shape": ("read.raw.shape", _integers),
    "raw_dtype": ("read.raw.dtype", _dtype),
    "raw_pitch": ("read.raw.pitch", parse_size),
    "raw_offset": ("read.raw.offset", parse_size),
    "pattern": ("read.pattern", lambda pattern: to_wire_text(os.fsdecode(pattern))),
    "missing": (
        "read.missing",
        _one_of({name: ENUMS["Missing"][name] for name in ("fill", "drop")}),
    ),
    "axes": ("conversion.axes", _regrouping),
    "rename": ("conversion.rename", _renames),
    "pixel_size": ("conversion.pixel_sizes", _pixel_sizes),
    "channel_names": ("conversion.channel_names", _texts),
    "channel_colors": ("conversion.channel_colors", _texts),
    "region": ("conversion.regions", _regions),
    "select": ("conversion.select", _selection),
    "outliers": ("conversion.outliers.difference", float),
    "outlier_size": ("conversion.outliers.size", _integer),
    "outlier_side": ("conversion.outliers.side", _one_of(ENUMS["OutlierSide"])),
    "reference_mode": ("conversion.reference_mode", _one_of(ENUMS["ReferenceMode"])),
    "air": ("conversion.air", _selection),
    "clip": ("conversion.clip", _clip),
    "minus_log": ("conversion.minus_log", _flag),
    "bin": ("conversion.bin", _bins),
    "bin_mode": ("conversion.bin_mode", _one_of(ENUMS["BinMode"])),
    "bin_first": ("conversion.bin_first", _flag),
    "project": ("conversion.project", _projections),
    "rescale": ("conversion.rescale", _rescale),
    "per": ("conversion.per", _letter),
    "unclipped": ("conversion.rescale.unclipped", _flag),
    "scale": ("conversion.scale", float),
    "offset": ("conversion.offset", float),
    "dtype": ("conversion.dtype", _dtype),
    "round": ("conversion.rounding", _one_of(ENUMS["Rounding"])),
    "order": ("conversion.order", lambda axes: "".join(_letter(a) for a in axes if a != ",")),
    "layout": ("conversion.layout", _one_of(_LAYOUTS)),
    "row_align": ("conversion.row_align", parse_size),
    "pack": ("conversion.pack", _one_of(ENUMS["Packing"])),
    "fill": ("conversion.fill", float),
    "threshold": ("conversion.threshold", float),
    "backend": ("conversion.backend", _one_of({"auto": 0, **ENUMS["Backend"]})),
    "memory": ("conversion.memory_bytes", parse_size),
    "threads": ("conversion.threads", _integer),
}


#: The keywords that are inputs.
REFERENCES = ("dark", "flat", "flat_after")
#: Keywords that only adjust another.
_ADJUSTS = {"outlier_size": "outliers", "outlier_side": "outliers", "unclipped": "rescale"}


def check_keywords(options: Mapping[str, Any], allowed: type) -> None:
    for name in options:
        if name not in allowed.__annotations__:
            raise BadKeywordError(f"this call has no keyword {name!r}")


def set_options(request: Message, options: Mapping[str, Any]) -> None:
    """Fills the request's `read` and `conversion`. The dark and the flat are inputs."""
    check_keywords(options, Options)
    request.conversion.SetInParent()
    if options.get("raw_shape") is not None:
        request.read.raw.dtype = _dtype(np.uint16)
    if options.get("flat_after") is not None:
        # A daemon that would ignore that input refuses this field.
        request.conversion.reference_mode = ENUMS["ReferenceMode"]["mean"]
    for name, given in options.items():
        if given is None or name in REFERENCES:
            continue
        if name in _ADJUSTS and options.get(_ADJUSTS[name]) is None:
            if given is False:
                continue
            raise Error(f"{name} needs {_ADJUSTS[name]}")
        if name == "axes" and isinstance(given, str) and given == "auto":
            request.read.auto_axes = True
            continue
        path, make = _FIELDS[name]
        parent, _, field = path.rpartition(".")
        message = operator.attrgetter(parent)(request)
        try:
            value = make(given)
            if isinstance(value, list):
                getattr(message, field).extend(value)
            elif isinstance(value, pb.ValueRange | pb.Rescale):
                getattr(message, field).MergeFrom(value)
            else:
                setattr(message, field, value)
        except (TypeError, ValueError) as error:
            raise Error(f"cannot use {name}={given!r:.100}: {error}") from None


def sources_by_role(source: Source, options: Mapping[str, Any]) -> dict[str, Source]:
    references = {role: options[role] for role in REFERENCES if options.get(role) is not None}
    return {"stack": source, **references}


def is_reference_word(name: str) -> bool:
    """Whether a dark or flat of this name means frames of the stack's own input, and no file."""
    return re.fullmatch(r"auto|@[-:0-9]*", name) is not None and not os.path.exists(name)


def as_paths(source: Source) -> list[str] | None:
    """The paths that an input consists of, or None if it holds arrays."""
    entries: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not entries:
        raise Error("an input is an empty list")
    paths = [
        os.fsdecode(entry) for entry in entries if isinstance(entry, str | bytes | os.PathLike)
    ]
    if 0 < len(paths) < len(entries):
        raise Error("one input cannot have both paths and arrays")
    if any("\0" in path for path in paths):
        raise Error("a path cannot hold a NUL character")
    return paths or None


def read_request(source: Source, options: Mapping[str, Any]) -> Message:
    """The ReadStackRequest for files under the daemon's roots."""
    request = pb.ReadStackRequest()
    set_options(request, options)
    for role, given in sources_by_role(source, options).items():
        paths = as_paths(given)
        if paths is None:
            raise Error(f"the {role} must be a path in this call: `convert` takes arrays")
        getattr(request.inputs, role).extend(map(to_wire_text, paths))
    return request
