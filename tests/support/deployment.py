"""Installs and runs the product on a clean system, with no container engine or image registry."""

import os
import subprocess
import tempfile

import numpy as np

from support.programs import BIN, REPOSITORY

BUILD = BIN.parent
MAIN_JOB = REPOSITORY / "tests" / "packaging" / "main-job"
# With these, buildah needs only root: no overlay file system and no network of its own.
BUILDAH_ENVIRONMENT = os.environ | {"STORAGE_DRIVER": "vfs", "BUILDAH_ISOLATION": "chroot"}


def call(*command, **options):
    """Return the standard output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def assert_main_job_done(folder, sinograms):
    for name in ("local.npy", "uploaded.npy"):
        np.testing.assert_array_equal(np.load(folder / name), sinograms, strict=True)


def buildah(*arguments):
    return call("buildah", *arguments, env=BUILDAH_ENVIRONMENT).strip()


class Container:
    """A working container for a `with` block. It shares this machine's network."""

    def __init__(self, image, *volumes):
        self.name = buildah(
            "from", "--pull-never", *(f"--volume={each}" for each in volumes), image
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        buildah("rm", self.name)

    def command(self, *words, flags=()):
        return ["buildah", "run", *flags, self.name, "--", *words]

    def shell(self, script):
        return call(*self.command("sh", "-ec", script), env=BUILDAH_ENVIRONMENT)


def base_image():
    """A minimal Debian 12 that stands in for debian:12-slim. It is kept for later runs."""
    name = "restride-stand-in-debian"
    if name in buildah("images", "--format={{.Name}}"):
        return name
    with tempfile.TemporaryDirectory() as root, Container("scratch") as container:
        os.chmod(root, 0o755)
        call("debootstrap", "--variant=minbase", "bookworm", root)
        slim = "rm -rf var/cache/apt/* var/lib/apt/lists/* usr/share/locale/* usr/share/man/*"
        call("sh", "-c", slim, cwd=root)
        buildah("copy", container.name, root, "/")
        buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container.name)
        buildah("commit", container.name, name)
    return name
