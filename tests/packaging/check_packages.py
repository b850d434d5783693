"""The .deb and the bundle on a clean system, and builds from Git. Run by scripts/check-packages."""

import os
import shlex
import shutil
import sys

import pytest
from support.deployment import BUILD, MAIN_JOB, Container, assert_main_job_done, base_image, call
from support.programs import REPOSITORY


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    for package in folder.glob("restride*"):
        print(f"\n{package.name}: {package.stat().st_size / 1e6:.1f} MB")
    return folder


@pytest.fixture
def clean_debian(packages, tmp_path):
    shutil.copy(MAIN_JOB, tmp_path)
    with Container(base_image(), f"{packages}:/packages:ro", f"{tmp_path}:/job") as container:
        yield container


def test_deb_brings_its_dependencies(clean_debian, scan, tmp_path):
    clean_debian.shell("apt-get update; apt-get install -y --no-install-recommends /packages/*.deb")
    clean_debian.shell("/job/main-job /usr/bin /job")
    assert_main_job_done(tmp_path, scan)
    assert "not found" not in clean_debian.shell("ldd /usr/lib/librestride-*.so")
    clean_debian.shell("apt-get install -y --no-install-recommends systemd")
    assert clean_debian.shell("systemd-analyze verify restrided.service 2>&1") == ""


def test_bundle_needs_no_package(clean_debian, scan, tmp_path):
    call(REPOSITORY / "scripts/bundle", tmp_path / "bundle.tar.gz")
    clean_debian.shell("tar -C /srv -xf /job/bundle.tar.gz; /job/main-job /srv/restride/bin /job")
    assert_main_job_done(tmp_path, scan)
    assert "not found" not in clean_debian.shell("ldd /srv/restride/lib/librestride-*.so")


def test_pip_builds_the_repository(scan, tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    call(programs / "pip", "install", f"git+{REPOSITORY.as_uri()}")
    call(MAIN_JOB, programs, tmp_path)
    assert_main_job_done(tmp_path, scan)
    read = "import restride; print(restride.read('scan.tif').sum())"
    assert call(programs / "python", "-c", read, cwd=tmp_path) == f"{scan.sum()}\n"


def test_find_package_in_the_deb(packages, check_consumer, tmp_path):
    call("dpkg-deb", "--extract", *packages.glob("*.deb"), tmp_path / "root")
    check_consumer(f"-DCMAKE_PREFIX_PATH={tmp_path / 'root/usr'}")


def test_fetch_content_builds_only_the_libraries(check_consumer):
    commit = call("git", "-C", REPOSITORY, "rev-parse", "HEAD").strip()
    source = [f"-DRESTRIDE_GIT_URL={REPOSITORY.as_uri()}", f"-DRESTRIDE_GIT_TAG={commit}"]
    build = check_consumer(*source, *shlex.split(os.environ.get("CMAKE_ARGS", "")))
    modules = {each.stem.removeprefix("librestride_") for each in build.rglob("librestride_*.a")}
    assert modules == {"array", "base", "client", "cuda", "proto", "store", "transform"}
