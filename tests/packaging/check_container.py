"""docker/Dockerfile, built by buildah on stand-in base images. Run by scripts/check-container."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.deployment import BUILDAH_ENVIRONMENT, Container, base_image, buildah, call
from support.programs import REPOSITORY, free_address, run

IMAGE = "restride-check"
CUDA_IMAGE = "restride-stand-in-cuda"


def make_cuda_image():
    """It holds this machine's toolkit, without the gigabytes of libraries that no build uses."""

    def unused(folder, names):
        large = shutil.ignore_patterns("lib*.so*", "lib*.a", "nsight*")(folder, names)
        kept = ("libcudart", "libcudadevrt", "libculibos")
        return [name for name in large if not name.startswith(kept)]

    toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
    with Container("scratch") as container, tempfile.TemporaryDirectory() as root:
        shutil.copytree(toolkit, f"{root}/usr/local/cuda", symlinks=True, ignore=unused)
        buildah("copy", container.name, root, "/")
        buildah("commit", container.name, CUDA_IMAGE)


@pytest.fixture(scope="module")
def config():
    """Builds the image and returns its configuration."""
    make_cuda_image()
    cmake_args = os.environ.get("CMAKE_ARGS", "")
    flags = [f"--build-arg=BASE_IMAGE={base_image()}", f"--build-arg=CUDA_IMAGE={CUDA_IMAGE}"]
    if cache := os.environ.get("CCACHE_DIR"):
        flags += [f"--volume={cache}:/cache", "--build-arg=BUILD_PACKAGES=ccache"]
        launcher = "env;CCACHE_DIR=/cache;CCACHE_BASEDIR=/src;ccache"
        for language in ("CXX", "CUDA"):
            cmake_args += f" -DCMAKE_{language}_COMPILER_LAUNCHER={launcher}"
    flags += [f"--build-arg=CMAKE_ARGS={cmake_args}", f"--file={REPOSITORY}/docker/Dockerfile"]
    log = buildah("bud", "--pull-never", "--format=docker", f"--tag={IMAGE}", *flags, REPOSITORY)
    assert "building the CUDA and CPU back ends" in log
    yield json.loads(buildah("inspect", "--type=image", IMAGE))["Docker"]["config"]
    # buildah leaves a container behind for a stage that is only mounted.
    buildah("rmi", "--force", IMAGE, CUDA_IMAGE)


@pytest.fixture
def container(config, tmp_path):
    with Container(IMAGE, f"{tmp_path}:/data:ro") as made:
        yield made


def health_status(container, config):
    command = container.command(*config["Healthcheck"]["Test"][1:], flags=["--env=RESTRIDE_TLS=1"])
    return subprocess.run(command, env=BUILDAH_ENVIRONMENT, capture_output=True).returncode


@contextmanager
def serving(container, config):
    """Runs the entry point, on loopback, and ends it as `docker stop` does."""
    address = free_address()
    (listen,) = (each for each in config["Env"] if each.startswith("RESTRIDE_LISTEN="))
    flags = ["--env=" + listen.replace("0.0.0.0:50051", address)]
    command = container.command(*config["Entrypoint"], flags=flags)
    with psutil.Popen(command, env=BUILDAH_ENVIRONMENT) as runner:
        try:
            run("health", "--server", address, "--retry", 60, "--timeout", 60)
            (daemon,) = (each for each in runner.children(True) if each.name() == "restrided")
            yield address, daemon
            daemon.terminate()
            assert runner.wait(30) == 0
        finally:
            if runner.poll() is None:
                for process in [*runner.children(True), runner]:
                    process.kill()


def test_image_is_under_300_mb(container):
    root = buildah("mount", container.name)
    sizes = [int(call("du", "-sb", each).split()[0]) for each in (root, f"{root}/opt/restride")]
    print(f"\nimage: {sizes[0] / 1e6:.0f} MB, of which restride: {sizes[1] / 1e6:.0f} MB")
    assert sizes[0] < 300e6


def test_daemon_converts_as_an_ordinary_user(container, config, scan, tmp_path):
    assert health_status(container, config) == 1
    with serving(container, config) as (address, daemon):
        assert daemon.uids().effective == 10001
        assert health_status(container, config) == 0
        output = tmp_path / "out.npy"
        for source in ([tmp_path / "scan.tif"], ["--remote", "scan.tif"]):
            run("convert", *source, "--order=YIX", "-o", output, "--overwrite", "--server", address)
            np.testing.assert_array_equal(np.load(output), scan, strict=True)
