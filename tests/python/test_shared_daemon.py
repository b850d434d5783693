"""The calls that need no `connect`."""

import contextlib
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import restride
from numpy.testing import assert_array_equal
from support.processes import daemons_of, is_gone
from support.programs import BIN, REPOSITORY
from support.web_server import WebServer
from support.wire import wait_until


def socket_folder(daemon):
    command = daemon.cmdline()
    return Path(command[command.index("--listen") + 1].removeprefix("unix:")).parent


def test_paths_are_the_callers(save, tmp_path, monkeypatch):
    path, a = save("run [1]/deep/scan.tif")
    _, dark = save("run [1]/dark.tif", (1, 20, 30))
    (tmp_path / "link").symlink_to(path.parent)
    assert_array_equal(restride.read("link/../deep/scan.tif", order="YIX"), a.transpose(1, 0, 2))
    monkeypatch.chdir(path.parent.parent)
    lazy = restride.open("deep/*.tif", dark=Path("dark.tif"))
    assert restride.info("deep")["shape"] == a.shape
    assert_array_equal(np.concatenate([b for _, b in restride.blocks("deep", size=2000)]), a)
    assert_array_equal(restride.read("deep", dark=dark), lazy[...])
    monkeypatch.chdir("/")
    assert_array_equal(lazy[2], a[2] - dark[0].astype("float32"))
    assert_array_equal(restride.convert(a, order="XYI"), a.T)
    for absent in ("", "no-such-file.tif"):
        with pytest.raises(restride.Error) as caught:
            restride.read(absent)
        assert caught.value.code == "not_found"


def test_urls_follow_the_variables_of_the_moment(save, monkeypatch):
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "1")
    for _ in range(2):
        path, a = save()
        with WebServer() as server:
            url = server.put("bucket/scan.tif", path.read_bytes())
            monkeypatch.setenv("AWS_ENDPOINT_URL", url.removesuffix("/bucket/scan.tif"))
            assert_array_equal(restride.read(url), a)
            assert_array_equal(restride.read("s3://bucket/scan.tif"), a)


THREADS = """
import concurrent.futures, sys, restride
print("imported")
sys.stdin.readline()
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(lambda _: restride.read("scan.tif").sum(), range(8))))
lazy = restride.open("scan.tif")
print("opened")
for line in sys.stdin:
    print(lazy[...].sum())
"""


def answer(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline()


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_one_private_daemon_from_first_use_to_the_end(save, script, ending):
    _, a = save()
    process = script(THREADS)
    process.stdout.readline()
    assert daemons_of(process.pid) == []
    assert int(answer(process)) == 8 * a.sum()
    process.stdout.readline()
    (first,) = daemons_of(process.pid)
    assert socket_folder(first).stat().st_mode & 0o077 == 0
    assert [each for each in first.net_connections("inet")] == []
    assert "--backend=cpu" in first.cmdline() and first.environ()["CUDA_VISIBLE_DEVICES"] == ""

    first.kill()
    assert int(answer(process)) == a.sum()
    (second,) = daemons_of(process.pid)
    folder = socket_folder(second)
    process.kill() if ending == "kill" else process.stdin.close()
    wait_until(lambda: is_gone(second) and not folder.exists())


WORKERS = """
import multiprocessing, psutil, sys, restride

def work(ds):
    total = ds.crops([0], [(1, 0, 0)], (1, 20, 30)).sum() + restride.read("scan.tif")[0].sum()
    return int(total), len(psutil.Process().children())

if __name__ == "__main__":
    ds = restride.dataset(["scan.tif"])
    for epoch in range(2):
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            print(*set(pool.map_async(work, [ds] * 4, 1).get(60)), ds[0][:2].sum())
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_use_their_parents_daemon(save, script, method):
    _, a = save()
    Path("train.py").write_text(WORKERS)
    process = script("import runpy; runpy.run_path('train.py', run_name='__main__')", method)
    assert process.stdout.read() == f"({a[:2].sum()}, 0) {a[:2].sum()}\n" * 2


def test_a_pickle_outlives_the_daemon_that_opened_it(save, script):
    _, a = save()
    writer = "import pickle, restride; pickle.dump(restride.open('scan.tif'), open('lazy', 'wb'))"
    assert script(writer).wait() == 0
    reader = script(
        "import os, pickle; f = open('lazy', 'rb'); os.chdir('/'); print(pickle.load(f)[3].sum())"
    )
    assert int(reader.stdout.read()) == a[3].sum()
    assert_array_equal(pickle.loads(Path("lazy").read_bytes())[3], a[3])


RANK = """
import contextlib, os, sys, restride
restride.read("scan.tif")
os.environ["CUDA_VISIBLE_DEVICES"] = "4,GPU-8a7b,6"
# The fake device has no memory to lend.
with contextlib.suppress(restride.Error):
    restride.read("scan.tif", to="cuda:1")
try:
    restride.read("scan.tif", to="cuda:3")
except restride.Error as error:
    print(error.code, restride.read("scan.tif", backend="cuda").sum(), restride.__file__)
sys.stdin.read()
"""


def test_the_packages_own_daemon_sees_only_the_gpu_asked_for(save, script, tmp_path, monkeypatch):
    _, a = save()
    package = shutil.copytree(REPOSITORY / "client/python/restride", tmp_path / "site/restride")
    (package / "bin").mkdir()
    (package / "bin/restrided").symlink_to(BIN / "restrided-fake-gpu")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.setenv("PATH", str(tmp_path))
    rank = script(RANK)
    assert rank.stdout.readline() == f"no_gpu {a.sum()} {package / '__init__.py'}\n"
    seen = sorted(each.environ()["CUDA_VISIBLE_DEVICES"] for each in daemons_of(rank.pid))
    assert seen == ["", "4", "GPU-8a7b"]


def test_with_no_gpu_the_error_says_so_and_no_daemon_stays(save, monkeypatch):
    path, _ = save()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    before = daemons_of(os.getpid())
    for options in ({"to": "cuda"}, {"backend": "cuda"}):
        with pytest.raises(restride.Error, match=r"GPU|CUDA") as caught:
            restride.read(path, **options)
        assert caught.value.code == "no_gpu"
    assert daemons_of(os.getpid()) == before


def test_the_pure_client_says_what_it_lacks(script, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    text = """
from restride import *
assert open.__module__ != "restride._calls"
for options in ({}, {"output": "out.npy"}):
    try:
        convert("scan.tif", **options)
    except Error as error:
        print(error)
"""
    daemon, program = script(text).stdout.read().splitlines()
    assert daemon.startswith("restrided is not on the PATH") and "wheel" in daemon
    assert program.startswith("restride is not on the PATH")


def test_descriptors_are_the_callers(save, tmp_path):
    for number in range(30):
        save(f"many/{number}.tif")
    restride.read("many")
    path, a = save()
    with contextlib.ExitStack() as files:
        for _ in range(20):
            number = files.enter_context(open(path, "rb")).fileno()
            assert_array_equal(restride.read(f"/dev/fd/{number}"), a)
        restride.convert(f"/proc/self/fd/{number}", output="out.npy")
        assert_array_equal(np.load("out.npy"), a)
        (tmp_path / "link.tif").symlink_to(f"/dev/fd/{number}")
        with pytest.raises(restride.Error, match="the daemon and not its client"):
            restride.read("link.tif")


@pytest.mark.parametrize("name", [".", "a,b?c#d%20e", os.fsdecode(b"\xff"), "absent/folder"])
def test_any_temporary_folder(save, script, monkeypatch, name):
    _, a = save()
    if "/" not in name:
        os.makedirs(name, exist_ok=True)
    monkeypatch.setenv("TMPDIR", name)
    process = script("import restride; print(restride.read('scan.tif').sum())")
    assert int(process.stdout.readline()) == a.sum()


def test_a_removed_socket_calls_for_another_daemon(save, script):
    _, a = save()
    process = script("""
import sys, restride
a = restride.read("scan.tif")
print("read")
sys.stdin.readline()
print(restride.read(a).sum())
""")
    process.stdout.readline()
    shutil.rmtree(socket_folder(*daemons_of(process.pid)))
    assert int(answer(process)) == a.sum()


def test_a_signal_while_it_stops_leaves_no_daemon(save, script):
    save()
    process = script("""
import os, subprocess, sys, restride
restride.read("scan.tif")
print("read")
sys.stdin.readline()
kill = subprocess.Popen.kill
subprocess.Popen.kill = lambda child: (kill(child), os.kill(os.getpid(), 15))
""")
    process.stdout.readline()
    (daemon,) = daemons_of(process.pid)
    folder = socket_folder(daemon)
    process.stdin.close()
    wait_until(lambda: is_gone(daemon) and not folder.exists())
