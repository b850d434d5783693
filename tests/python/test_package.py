import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import restride
from google.protobuf import descriptor_pb2
from support.programs import REPOSITORY, run

PACKAGE = REPOSITORY / "client" / "python"
MAIN_JOB = """
import restride
with restride.local(backend="cpu") as client:
    print(client.convert("scan.tif", order="YIX")[3].sum(), restride.__file__)
"""


def protoc(*flags):
    schema = [f"-I{REPOSITORY / 'proto'}", "restride/v1/restride.proto"]
    subprocess.run(["protoc", *flags, *schema], check=True)


def test_the_schema_and_version_are_the_daemons():
    protoc("-ofresh.binpb")
    fresh, shipped = (
        descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes())
        for path in (Path("fresh.binpb"), PACKAGE / "restride" / "schema.binpb")
    )
    assert shipped == fresh, "refresh it as client/python/restride/_wire.py says"
    assert run("--version").stdout.split() == ["restride", restride.__version__]


def test_a_users_own_stubs_import_beside_it(daemon, script):
    protoc("--python_out=.")
    text = """
import sys, numpy, restride
from restride.v1 import restride_pb2
ones = restride.connect(sys.argv[1]).convert(numpy.ones(2))
print(restride_pb2.Conversion(order="X").order, ones)
"""
    assert script(text, daemon.address).stdout.read() == "X [1. 1.]\n"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_installs_outside_the_checkout(origin, save, script, tmp_path, monkeypatch):
    _, a = save()
    leftovers = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    source = shutil.copytree(PACKAGE, tmp_path / "clone/client/python", ignore=leftovers)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    def pip(verb, *arguments):
        offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
        subprocess.run([sys.executable, "-m", "pip", verb, *offline, *arguments], check=True)

    if origin == "wheel":
        pip("wheel", source)
        (requirement,) = tmp_path.glob("restride-*-py3-none-any.whl")
    else:
        git = ["git", "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for step in ("init -q", "add .", "commit -qm package --no-gpg-sign"):
            subprocess.run([*git, *step.split()], check=True)
        requirement = f"git+{(tmp_path / 'clone').as_uri()}#subdirectory=client/python"
    pip("install", "--no-compile", "--target", "site", requirement)
    installed = tmp_path / "site" / "restride"
    assert script(MAIN_JOB).stdout.read() == f"{a[:, 3].sum()} {installed / '__init__.py'}\n"
    assert (installed / "py.typed").exists()
