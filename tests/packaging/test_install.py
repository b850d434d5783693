"""`cmake --install` of the tree that is already built. scripts/check-packages tries the rest."""

import pytest
from support.deployment import BUILD, MAIN_JOB, assert_main_job_done, call

pytestmark = pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="no build tree")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, to a name with a space."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_installed_programs_convert(prefix, scan, tmp_path):
    call(MAIN_JOB, prefix / "bin", tmp_path)
    assert_main_job_done(tmp_path, scan)


def test_find_package(prefix, check_consumer):
    check_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")


def test_libraries_export_only_the_public_interface(prefix):
    libraries = sorted(prefix.glob("lib/*.so"))
    assert [each.name for each in libraries] == ["librestride-client.so", "librestride-kernels.so"]
    names = call("nm", "-DC", "--defined-only", "--format=just-symbols", *libraries)
    public = ("Client::", "Error", "copy(", "name_of(", "parse_dtype(", "size_of(")
    assert [name for name in names.splitlines() if not any(p in name for p in public)] == []
