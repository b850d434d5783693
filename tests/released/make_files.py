"""Writes `files/` with the build of commit cadd21dbf67477026c974889395f580ace8d4411.

Usage, in tests/: python -m released.make_files PATH/TO/THAT/restride
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import tifffile

from released import cases, record
from released.cases import FILES


def write_inputs():
    rng = np.random.default_rng(2026)

    def write(name, least, most, shape, **options):
        path = FILES / "inputs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(least, most, shape, np.uint16)
        tifffile.imwrite(path, pixels, photometric="minisblack", **options)

    for number in range(2):
        write(f"scan/part{number}.tif", 200, 4000, (2, 6, 7), metadata=None)
    write("dark.tif", 0, 100, (2, 6, 7), metadata=None)
    write("flat.tif", 4000, 4096, (3, 6, 7), metadata=None)
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 3, "TimeIncrement": 1.5}
    metadata = {"axes": "TZCYX", "UUID": "00000000-0000-0000-0000-000000000001", **sizes}
    write("volume.ome.tif", 0, 4096, (2, 3, 2, 6, 7), metadata=metadata)


def main(restride):
    def run(*arguments):
        command = [restride, *arguments]
        return subprocess.run(command, cwd=FILES, check=True, stdout=subprocess.PIPE).stdout

    shutil.rmtree(FILES, ignore_errors=True)
    write_inputs()
    (FILES / "outputs").mkdir()
    for name in cases.OUTPUTS:
        run(*cases.convert_arguments(name, "outputs"), "--backend", "cpu")
    infos = {name: json.loads(run("info", f"outputs/{name}", "--json")) for name in cases.READ_BACK}
    (FILES / "info.json").write_text(json.dumps(infos) + "\n")

    facts = record.input_facts(FILES)
    (FILES / "input_facts.json").write_text(json.dumps(facts) + "\n")
    for batch in cases.BATCHES:
        run(*cases.batch_arguments(batch), "--backend", "cpu")
        for recipe, _, output in record.entries(FILES / batch):
            assert recipe == record.recipe(batch, output, facts)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
