"""Zarr and HDF5 chunks through a real GPU's decoders."""

import h5py
import hdf5plugin
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.programs import Converter, run
from support.zarr_stores import CRC, codec, sharded, write, write_v3

CHUNKS = (3, 40, 50)
LITTLE = codec("bytes", endian="little")


def hdf5(**filters):
    def save(folder, array):
        with h5py.File(folder / "a.h5", "w") as file:
            file.create_dataset("data", data=array, chunks=CHUNKS, **filters)
        return folder / "a.h5"

    return save


def zarr_v3(*codecs, chunks=CHUNKS):
    return lambda folder, array: write_v3(folder / "a.zarr", array, chunks, list(codecs))


def zarr_lz4(folder, array):
    write(folder / "a.zarr", array, chunks=CHUNKS, zarr_format=2, compressors={"id": "lz4"})
    return folder / "a.zarr"


WRITERS = {
    "hdf5-summed": hdf5(compression="gzip", shuffle=True, fletcher32=True),
    "hdf5-lz4": hdf5(**hdf5plugin.LZ4()),
    "hdf5-zstd": hdf5(**hdf5plugin.Zstd()),
    "hdf5-bitshuffle-lz4": hdf5(**hdf5plugin.Bitshuffle()),
    "hdf5-bitshuffle-zstd": hdf5(**hdf5plugin.Bitshuffle(cname="zstd")),
    "zarr-summed": zarr_v3(LITTLE, codec("zstd", level=3, checksum=True), CRC),
    "zarr-big-endian": zarr_v3(codec("bytes", endian="big"), codec("gzip", level=5)),
    "zarr-shards": zarr_v3(
        sharded(CHUNKS, [LITTLE, codec("blosc", cname="lz4", clevel=5, shuffle="bitshuffle")]),
        chunks=np.multiply(CHUNKS, 2),
    ),
    "zarr-lz4": zarr_lz4,
}


@pytest.fixture(scope="module")
def on_the_card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    run("sample", folder / "a.tif")
    convert = Converter(folder, ["--backend", "cuda"])
    done = convert.run(folder / "a.tif", "-o", folder / "a.npy", check=False)
    if "no usable GPU" in done.stderr:
        pytest.skip(done.stderr)
    return convert


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
@pytest.mark.parametrize("kind", WRITERS)
def test_chunks_are_read_once(on_the_card, tmp_path, rng, kind, dtype):
    array = rng.poisson(40, (20, 301, 403)).astype(dtype)
    path = WRITERS[kind](tmp_path, array)
    flags = ["--select", "Y=::-1,X=2:", "--threads", "2"]
    assert_array_equal(on_the_card(path, *flags), array[:, ::-1, 2:], strict=True)
    assert on_the_card.report["passes"][0]["stages"][0] == "decode on cuda"

    # The host would read a declined block again.
    on_the_host = Converter(tmp_path, ["--backend", "cpu"])
    on_the_host(path, *flags)
    assert on_the_card.report["bytes_read"] < 1.05 * on_the_host.report["bytes_read"]
