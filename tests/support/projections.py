"""What `--bin` and `--project` mean, said in NumPy."""

import numpy as np

EXTREMES = ("max", "min")
MODES = (*EXTREMES, "mean", "sum", "std", "median")


def reduced(array, over, mode, real):
    """Extremes keep the type. The rest are found in float64, and rounded to `real`."""
    if mode in EXTREMES:
        return getattr(np, mode)(array, over)
    return np.asarray(getattr(np, mode)(array.astype(np.float64), over)).astype(real)


def binned(array, axes, bins, mode, real):
    pairs = [
        (extent // bins.get(axis, 1), bins.get(axis, 1))
        for axis, extent in zip(axes, array.shape, strict=True)
    ]
    whole = array[(*(slice(count * size) for count, size in pairs), ...)]
    split = whole.reshape([extent for pair in pairs for extent in pair])
    over = tuple(range(1, split.ndim, 2))
    if mode != "mean":
        return reduced(split, over, mode, real)
    total = reduced(split, over, "sum", real)
    return total / real.type(split.size // max(total.size, 1))


def projected(array, axes, projections, real):
    """Return the result and its axes."""
    for axis, mode in projections.items():
        array = reduced(array, axes.index(axis), mode, real)
        axes = axes.replace(axis, "")
    return array, axes
