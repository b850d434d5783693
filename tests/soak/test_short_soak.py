import json
import os
import subprocess
import sys

from support.programs import REPOSITORY


def test_a_short_soak_passes():
    paths = os.pathsep.join(str(REPOSITORY / each) for each in ("tests", "client/python"))
    backend = os.environ.get("RESTRIDE_TEST_BACKEND", "cpu")
    flags = ["--clients=16", "--requests=400", "--rounds=4", f"--backend={backend}"]
    done = subprocess.run(
        [sys.executable, "-m", "soak", *flags],
        env=os.environ | {"PYTHONPATH": paths},
        stdout=subprocess.PIPE,
    )
    report = json.loads(done.stdout)
    assert (report["failures"], done.returncode) == ([], 0)
    assert report["outcomes"]["ok"] >= 360
