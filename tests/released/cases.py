"""The commands whose released results are in `files/`. They run in that folder."""

from pathlib import Path

FILES = Path(__file__).parent / "files"

VOLUME = "inputs/volume.ome.tif"
CORRECTED = "inputs/scan --dark inputs/dark.tif --flat inputs/flat.tif --minus-log"

OUTPUTS = {
    "plain.npy": "inputs/scan",
    "fortran.npy": f"{VOLUME} --layout f --dtype float16 --scale 0.25",
    "sinograms.npy": f"{CORRECTED} --order YIX",
    "pitched.raw": "inputs/scan --select X=::-2 --row-align 32",
    "dense.npz": f"{VOLUME} --bin Y=2,X=2 --bin-mode sum",
    "ragged.npz": "inputs/scan --pack ragged --region Y=0:2,X=1:6 --region Y=3:6,X=0:3",
    "padded.npz": "inputs/scan --pack padded --region Y=0:2 --region X=0:3 --fill 7",
    "csr.npz": "inputs/scan --pack csr --threshold 3000",
    "version5.mat": f"{VOLUME} --name volume",
    "version73.mat": f"{VOLUME} --mat-version 7.3 --dtype float32",
    "grouped.h5": f"{VOLUME} --order YTZCX --name exchange/data",
    "plain.tif": VOLUME,
    "lzw.tif": f"{VOLUME} --order XCYTZ --compression lzw",
    "deflate.tif": f"{VOLUME} --select T=1,X=::2 --order ZYXC --compression deflate",
    "zstd.tif": f"{VOLUME} --bin Y=2 --dtype float64 --compression zstd",
    "chunked.zarr": f"{VOLUME} --chunks Z=2,Y=4",
    "gzip.zarr": "inputs/scan --order XIY --compression deflate",
    "image.ome.zarr": VOLUME,
}
READ_BACK = [name for name in OUTPUTS if name.endswith((".npy", ".tif"))]

# Each converts BATCH_INPUT into a folder of its name, with these flags.
BATCH_INPUT = "inputs/scan"
BATCHES = {
    "batch-plain": {},
    "batch-corrected": {
        "--format": "zarr",
        "--order": "YIX",
        "--dark": "inputs/dark.tif",
        "--flat": "inputs/flat.tif",
    },
}


def convert_arguments(name, folder):
    return ["convert", *OUTPUTS[name].split(), "-o", Path(folder, name)]


def batch_arguments(name):
    flags = [word for pair in BATCHES[name].items() for word in pair]
    return ["batch", BATCH_INPUT, "-o", name, *flags]
