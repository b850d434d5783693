"""CPack's packages on a clean system, and FetchContent. Run by scripts/check-packages."""

import os
import shlex
import shutil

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


def test_tarball_needs_no_package(clean_debian, scan, tmp_path):
    clean_debian.shell("tar -C /srv -xf /packages/*.tar.gz; /job/main-job /srv/restride-*/bin /job")
    assert_main_job_done(tmp_path, scan)
    assert "not found" not in clean_debian.shell("ldd /srv/restride-*/lib/librestride-*.so")


def test_find_package_in_the_tarball(packages, check_consumer, tmp_path):
    call("tar", "-C", tmp_path, "-xf", *packages.glob("*.tar.gz"))
    (prefix,) = tmp_path.glob("restride-*")
    build = check_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")
    (grpc,) = (line for line in call("ldd", build / "consumer").splitlines() if "libgrpc." in line)
    assert str(prefix) in grpc


def test_find_package_in_the_deb(packages, check_consumer, tmp_path):
    call("dpkg-deb", "--extract", *packages.glob("*.deb"), tmp_path / "root")
    check_consumer(f"-DCMAKE_PREFIX_PATH={tmp_path / 'root/usr'}")


def test_fetch_content_builds_only_the_libraries(check_consumer):
    commit = call("git", "-C", REPOSITORY, "rev-parse", "HEAD").strip()
    source = [f"-DRESTRIDE_GIT_URL={REPOSITORY.as_uri()}", f"-DRESTRIDE_GIT_TAG={commit}"]
    build = check_consumer(*source, *shlex.split(os.environ.get("CMAKE_ARGS", "")))
    modules = {each.stem.removeprefix("librestride_") for each in build.rglob("librestride_*.a")}
    assert modules == {"client", "core", "cuda", "paths", "proto"}
