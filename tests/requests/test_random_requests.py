"""Seeded random requests on random inputs and budgets, against NumPy."""

import io
import os
import re

import numpy as np
import pytest
import scipy.sparse
import tifffile
from support import oracle, zarr_stores

CASES = int(120 * float(os.environ.get("RESTRIDE_TEST_SCALE", "1")))
# Tiny budgets make thousands of blocks, too many for compute-sanitizer.
BUDGETS = os.environ.get("RESTRIDE_TEST_BUDGETS", "8K 64K 300K 1G").split()
INPUT_TYPES = ["uint16"] * 6 + oracle.OUTPUT_TYPES


def random_tiff(rng, folder):
    axes = str(rng.choice(["YX", "IYX", "IYX", "IYX", "TZYX", "IYXS", "ISYX"]))
    extents = {"Y": rng.integers(1, 150), "X": rng.integers(1, 300), "S": 3}
    shape = [extents.get(axis, rng.integers(2, 8)) for axis in axes]
    array = oracle.random_values(rng, shape, rng.choice(INPUT_TYPES))
    storage = (
        {"tile": (32, 48)} if rng.random() < 0.3 else {"rowsperstrip": rng.choice([1, 7, 999])}
    )
    if "S" in axes:
        storage |= {
            "photometric": "rgb",
            "planarconfig": "contig" if axes[-1] == "S" else "separate",
        }
    tifffile.imwrite(
        folder / "in.tif",
        array,
        **{"photometric": "minisblack"} | storage,
        byteorder=rng.choice(["<", ">"]),
        compression=rng.choice([None, "lzw", "zlib"]),
        metadata={"axes": axes},
    )
    return [folder / "in.tif"], array, axes


def random_array(rng):
    rank = int(rng.choice([1, 2, 3, 3, 4, 5, 8, 12]))
    shape = rng.integers(1, int(60000 ** (1 / rank)) + 2, rank)
    array = oracle.random_values(rng, shape, rng.choice(INPUT_TYPES))
    return array, "IJKLMNOPQR"[: max(rank - 2, 0)] + "YX"[-rank:]


def random_npy(rng, folder):
    array, axes = random_array(rng)
    np.save(folder / "in.npy", np.asarray(array, order=rng.choice(["C", "F"])))
    return [folder / "in.npy"], array, axes


def random_zarr(rng, folder):
    array, axes = random_array(rng)
    return [zarr_stores.write_random(rng, folder / "in.zarr", array)], array, axes


def random_raw(rng, folder):
    array = oracle.random_values(rng, rng.integers(1, 70, 3), "uint16")
    rows = np.pad(array, [(0, 0), (0, 0), (0, rng.integers(0, 1500))], constant_values=9)
    (folder / "in.raw").write_bytes(b"header" + rows.tobytes())
    flags = ["--raw-shape", ",".join(map(str, array.shape)), "--raw-dtype", "uint16"]
    flags += ["--raw-pitch", rows.strides[1], "--raw-offset", 6]
    return [folder / "in.raw", *flags], array, "IYX"


def random_case(seed, folder, every_operation=False):
    rng = np.random.default_rng(seed)
    kinds = [random_tiff] * 3 + [random_npy] * 2 + [random_raw]
    inputs, array, axes = (random_zarr if seed % 3 == 2 else rng.choice(kinds))(rng, folder)

    def reference(name, frames):
        # A list of rows would be one 2-D frame, so a 1-D reference is given already averaged.
        if frames.ndim == 2:
            frames[:] = frames[0]
        np.save(folder / f"{name}.npy", frames[0] if frames.ndim == 2 else frames)
        return folder / f"{name}.npy"

    request = oracle.random_request(rng, array, axes, reference)
    if every_operation:
        oracle.add_cleaning_and_reductions(rng, request, array, axes, reference)
    limits = ["--threads", rng.choice([1, 2, 5]), "--spill-dir", folder]
    return rng, [*inputs, *limits], array, axes, request


def within_a_small_budget(rng, attempt):
    """Start from a tiny budget, and go by the size that a refusal asks for."""
    memory = str(rng.choice(BUDGETS))
    for _ in range(2):
        done = attempt("--memory", memory)
        if done.returncode == 0:
            return done
        needed = re.search(rb"needs --memory (\w+)", done.stderr)
        assert needed, done.stderr
        memory = needed[1].decode()
    raise AssertionError(f"still refused with the size it asked for: {done.stderr}")


def converted(rng, convert, name, *arguments):
    output = convert.folder / name
    target = "-" if name.endswith(".npy") and rng.random() < 0.4 else output

    def attempt(*more):
        return convert.run(*arguments, "-o", target, *more, check=False, text=False)

    done = within_a_small_budget(rng, attempt)
    return io.BytesIO(done.stdout) if target == "-" else output


@pytest.mark.parametrize("seed", range(2 * CASES))
def test_dense(seed, convert_on_each_device, tmp_path):
    convert = convert_on_each_device
    rng, inputs, array, axes, request = random_case(seed, tmp_path)
    actual = np.load(converted(rng, convert, "out.npy", *inputs, *request.flags()))
    request.assert_matches(actual, request.apply(array, axes)[0])
    assert actual.flags.f_contiguous if request.layout == "f" else actual.flags.c_contiguous


@pytest.mark.parametrize("seed", range(2 * CASES))
def test_every_operation(seed, convert_on_each_device, tmp_path):
    convert = convert_on_each_device
    rng, inputs, array, axes, request = random_case(seed + 40_000, tmp_path, every_operation=True)
    actual = np.load(converted(rng, convert, "out.npy", *inputs, *request.flags()))
    request.assert_matches(actual, request.apply(array, axes)[0])


@pytest.mark.parametrize("seed", range(CASES // 4))
def test_aligned_rows(seed, convert_on_each_device, tmp_path):
    convert = convert_on_each_device
    rng, inputs, array, axes, request = random_case(seed + 10_000, tmp_path)
    request.minus_log, request.bins = False, {}
    align = int(rng.choice([8, 24, 512]))
    output = converted(rng, convert, "out.raw", *inputs, *request.flags(), "--row-align", align)
    expected = request.apply(array, axes)[0]
    rows = expected.T if request.layout == "f" else expected
    if rows.ndim > 0:
        padding = -(rows.shape[-1] * rows.itemsize) % align // rows.itemsize
        rows = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, padding)])
    np.testing.assert_array_equal(np.fromfile(output, rows.dtype), rows.ravel())


@pytest.mark.parametrize("seed", range(CASES // 3))
def test_csr(seed, convert_on_each_device, tmp_path):
    convert = convert_on_each_device
    rng, inputs, array, axes, request = random_case(seed + 20_000, tmp_path)
    request.minus_log, request.bins, request.layout = False, {}, "c"
    dense = request.apply(array, axes)[0]
    if dense.ndim == 0 or dense.dtype == np.float16:
        flags = [*inputs, *request.flags(), "--pack", "csr"]
        message = convert.refusal(*flags, status=2, name="out.npz")
        assert "float16" in message or "an axis" in message
        return
    threshold = rng.choice([None, -5.5, 100, 30000])
    flags = ["--pack", "csr"] + ([] if threshold is None else [f"--threshold={threshold}"])
    actual = scipy.sparse.load_npz(
        converted(rng, convert, "out.npz", *inputs, *request.flags(), *flags)
    )
    rows = dense.reshape(len(dense), -1)
    keep = rows != 0 if threshold is None else rows.astype(np.float64) > threshold
    assert (actual.shape, actual.dtype) == (rows.shape, rows.dtype)
    np.testing.assert_array_equal(actual.data, rows[keep])
    np.testing.assert_array_equal(actual.indices, np.nonzero(keep)[1])
    np.testing.assert_array_equal(actual.indptr, [0, *np.cumsum(keep.sum(1))])


@pytest.mark.parametrize("seed", range(CASES // 2))
def test_regions(seed, convert_on_each_device, tmp_path):
    convert = convert_on_each_device
    rng, inputs, array, axes, request = random_case(seed + 30_000, tmp_path, seed % 4 >= 2)
    request.project, request.bin_first, request.per = {}, False, None
    if request.rescale:
        request.rescale = "-3,900"
    grouped, grouped_axes = request.regrouped(array, axes)
    request.select, request.bins = {grouped_axes[-1]: slice(None, None, -1)}, {}
    request.order = "".join(rng.permutation(list(grouped_axes)))
    regions = [
        {
            axis: oracle.random_index(rng, extent, may_drop=False)
            for axis, extent in list(zip(grouped_axes, grouped.shape, strict=True))[-3:]
        }
        for _ in range(rng.integers(1, 9))
    ]
    flags = [f"--region={oracle.selection_text(region)}" for region in regions]
    items = [request.apply(array, axes, region)[0] for region in regions]

    if seed % 2 == 0:
        request.layout = "c"
        flags += [*request.flags(), "--pack", "ragged"]
        ragged = dict(np.load(converted(rng, convert, "out.npz", *inputs, *flags)))
        pieces = np.split(ragged["values"], ragged["offsets"][1:-1])
        for piece, shape, item in zip(pieces, ragged["shapes"], items, strict=True):
            request.assert_matches(piece.reshape(shape), item)
        return
    expected = np.full((len(items), *np.max([item.shape for item in items], 0)), 7, items[0].dtype)
    for slot, item in zip(expected, items, strict=True):
        slot[tuple(map(slice, item.shape))] = item
    flags += [*request.flags(), "--pack", "padded", "--fill", "7"]
    request.assert_matches(np.load(converted(rng, convert, "out.npy", *inputs, *flags)), expected)
