"""The released batch record, written out apart from restride's code. It must never change.

A recipe covers its inputs' inodes, which no copy of a file keeps, so a test must derive it anew.
"""

import ctypes
import struct
from pathlib import Path

from released.cases import BATCH_INPUT, BATCHES


def xxh3(data, seed=0):
    digest = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    digest.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    digest.restype = ctypes.c_uint64
    return digest(data, len(data), seed)


def input_facts(folder):
    """The size, time and inode of each input."""
    paths = sorted(Path(folder, "inputs").rglob("*.tif"))
    stats = {str(path.relative_to(folder)): path.stat() for path in paths}
    return {name: [each.st_size, each.st_mtime_ns, each.st_ino] for name, each in stats.items()}


def recipe(batch, output, facts):
    def version(path):
        return f"{xxh3(struct.pack('<qqQ', *facts[path])):016x}" if path else ""

    flags = BATCHES[batch]
    stack = f"{BATCH_INPUT}/{Path(output).stem}.tif"
    words = [version(path) for path in (stack, flags.get("--dark"), flags.get("--flat"))]
    # The format shows in the output's name instead.
    words += [word for pair in sorted(flags.items()) if pair[0] != "--format" for word in pair]
    text = "\0".join(words)
    return f"{xxh3(text.encode()):016x}"


def record_file(batch_folder):
    (path,) = Path(batch_folder, ".restride-batch").iterdir()
    return path


def entries(batch_folder):
    """The recipe, stamp and name of each output."""
    return [line.split("\t") for line in record_file(batch_folder).read_text().splitlines()[1:]]
