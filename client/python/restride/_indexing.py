"""Splits a NumPy index into a box for the daemon and an index into that box."""

import operator
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import BadIndexError


class Window(NamedTuple):
    #: The positions to fetch along each axis. At most one is a list: each entry is fetched apart.
    box: list[range | list[int]]
    #: Gives NumPy's answer from an array of those positions.
    within: tuple[Any, ...]


def _normalized(entry: Any) -> Any:
    if entry is None or entry is Ellipsis or isinstance(entry, slice):
        return entry
    if isinstance(entry, int | np.integer) and not isinstance(entry, bool):
        return operator.index(entry)
    array = np.asarray(entry)
    if array.size == 0 and not isinstance(entry, np.ndarray):
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise ValueError("it takes integers, slices, ..., None and integer or boolean arrays")
    return array


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, np.ndarray) and entry.dtype == bool


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return entry.ndim if _is_mask(entry) else 1


def _checked(index: int, axis: int, extent: int) -> int:
    if not -extent <= index < extent:
        raise BadIndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")
    return index % extent


def _pick(
    positions: NDArray[Any], axis: int, extent: int, apart: bool
) -> tuple[range | list[int], NDArray[np.intp]]:
    if positions.size == 0:
        return range(0), positions.astype(np.intp)
    for extreme in (positions.min(), positions.max()):
        _checked(int(extreme), axis, extent)
    wanted = positions.astype(np.intp) % extent
    distinct = np.unique(wanted)
    span = range(int(distinct[0]), int(distinct[-1]) + 1)
    if apart and len(distinct) < len(span):
        return distinct.tolist(), np.searchsorted(distinct, wanted)
    return span, wanted - span.start


def split_index(key: Any, shape: tuple[int, ...], frame_axes: Container[int]) -> Window:
    """Along `frame_axes`, an array of positions is fetched as the one range that spans it."""
    entries = [_normalized(entry) for entry in (key if isinstance(key, tuple) else (key,))]
    spare = len(shape) - sum(map(_axes_taken, entries))
    if spare < 0:
        raise BadIndexError(f"too many indices for an array of {len(shape)} dimensions")
    if sum(entry is Ellipsis for entry in entries) > 1:
        raise BadIndexError("an index can only have a single ellipsis")

    box: list[range | list[int]] = []
    within: list[Any] = []
    for entry in entries:
        axis = len(box)
        if entry is Ellipsis:
            box += map(range, shape[axis : axis + spare])
            within.append(entry)
        elif _axes_taken(entry) == 0:
            within.append(entry)
        elif isinstance(entry, slice):
            box.append(range(shape[axis])[entry])
            within.append(slice(None))
        elif isinstance(entry, int):
            position = _checked(entry, axis, shape[axis])
            box.append(range(position, position + 1))
            within.append(0)
        else:
            if _is_mask(entry) and entry.shape != shape[axis : axis + entry.ndim]:
                raise BadIndexError(f"a mask of shape {entry.shape} does not fit {shape[axis:]}")
            for positions in entry.nonzero() if _is_mask(entry) else [entry]:
                axis = len(box)
                apart = axis not in frame_axes and all(isinstance(each, range) for each in box)
                fetched, places = _pick(positions, axis, shape[axis], apart)
                box.append(fetched)
                within.append(places)
    return Window([*box, *map(range, shape[len(box) :])], tuple(within))
