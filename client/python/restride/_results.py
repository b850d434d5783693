"""The forms that a result takes."""

import dataclasses
import importlib.util
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cuda import CudaArray
from ._wire import ENUMS, Message, dtype_of


@dataclasses.dataclass(frozen=True, eq=False)
class Ragged:
    """Items of different sizes, end to end. On the host, indexing gives an item as a view."""

    values: Any
    offsets: Any
    shapes: Any

    def __len__(self) -> int:
        return int(self.shapes.shape[0])

    def __getitem__(self, item: int) -> NDArray[Any]:
        item = range(len(self))[item]
        values: NDArray[Any] = self.values[self.offsets[item] : self.offsets[item + 1]]
        return values.reshape(self.shapes[item])

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.__getitem__, range(len(self)))


@dataclasses.dataclass(frozen=True, eq=False)
class Csr:
    """Compressed sparse rows that SciPy cannot hold: it is absent, or they are on a GPU."""

    data: Any
    indices: Any
    indptr: Any
    shape: tuple[int, ...]


def view(info: Message, buffer: Any) -> NDArray[Any]:
    return np.ndarray(tuple(info.shape), dtype_of(info), buffer, strides=tuple(info.strides))


def package(result: Message, buffers: Sequence[Any], cuda_device: int | None = None) -> Any:
    """What the user gets for a ResultInfo and the bytes of its arrays."""
    arrays: list[Any] = [
        view(info, data) for info, data in zip(result.arrays, buffers, strict=True)
    ]
    if cuda_device is not None:
        arrays = [CudaArray(array, cuda_device) for array in arrays]
    if result.pack == ENUMS["Packing"]["ragged"]:
        return Ragged(*arrays)
    if result.pack != ENUMS["Packing"]["csr"]:
        return arrays[0]
    if cuda_device is not None or not importlib.util.find_spec("scipy"):
        return Csr(arrays[0], arrays[1], arrays[2], tuple(result.shape))
    sparse = importlib.import_module("scipy.sparse")
    return sparse.csr_array(tuple(arrays), shape=tuple(result.shape))
