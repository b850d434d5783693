"""What the schema promises to a client that has only the schema."""

import os
import re
import resource
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_tools import protoc
from support.programs import REPOSITORY
from support.wire import SCHEMA, SERVICE, Reply, message, refusal


def test_the_manuals_example_runs_on_generated_stubs(daemon, save, tmp_path):
    pixels = save("scan.tif", (10, 540, 512))
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    assert protoc.main(["protoc", *outputs, *SCHEMA]) == 0
    # A regular package, so that an installed client of the same name does not hide it.
    (tmp_path / "restride" / "__init__.py").touch()
    manual = (REPOSITORY / "docs" / "protocol.md").read_text()
    script = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    script = script.replace("127.0.0.1:50051", daemon.address)
    script += "np.save('out.npy', array)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), pixels.transpose(1, 0, 2))


def test_health_reflection_and_info(wire):
    for service in ("", SERVICE):
        request = health_pb2.HealthCheckRequest(service=service)
        status = health_pb2_grpc.HealthStub(wire.channel).Check(request).status
        assert status == health_pb2.HealthCheckResponse.SERVING
    reflected = ProtoReflectionDescriptorDatabase(wire.channel)
    assert SERVICE in reflected.get_services()
    methods = reflected.FindFileContainingSymbol(SERVICE).service[0].method
    assert "ReadStack" in [method.name for method in methods]
    info = wire.info()
    assert info.has_roots and not info.handoff and info.limits.memory_bytes > 0


def test_chunks_ascend_and_stay_small(wire, save, tmp_path):
    pixels = save("a.tif", (2, 1500, 1500))
    reply = wire.read(tmp_path / "a.tif", conversion={"layout": "LAYOUT_COLUMN_MAJOR"})
    np.testing.assert_array_equal(reply.array(), pixels)
    assert reply.array().flags.f_contiguous
    offsets = [chunk.offset for chunk in reply.chunks]
    assert offsets == sorted(offsets)
    assert max(len(chunk.data) for chunk in reply.chunks) <= 2 * 2**20


@pytest.mark.parametrize("order", ["IYX", "YIX", "XYI"])
def test_parts_cover_the_result_once(wire, save, tmp_path, order):
    pixels = save("a.tif", (12, 700, 512))
    path = tmp_path / "a.tif"
    fields = {
        "conversion": {"order": order, "memory_bytes": 8 * 2**20},
        "delivery": {"any_order": True},
        "version": wire.inspect(path).version,
        "part_count": 3,
    }
    parts = [wire.read(path, part=part, **fields) for part in range(3)]
    whole = Reply(None, [chunk for part in parts for chunk in part.chunks], parts[0].summary)
    np.testing.assert_array_equal(whole.array(), pixels.transpose(["IYX".index(a) for a in order]))
    assert "no part 3 of 3" in refusal(wire.read, path, part=3, **fields)[2]
    assert "need a version" in refusal(wire.read, path, part_count=2)[2]


def test_many_windows_in_one_call(wire, save, tmp_path):
    pixels = save("a.tif", (1, 300, 300))[0]
    corners = [(k % 290, k // 290) for k in range(20_000)]
    regions = [
        {"select": [{"axis": "Y", "index": y}, {"axis": "X", "start": x, "stop": x + 2}]}
        for y, x in corners
    ]
    reply = wire.read(tmp_path / "a.tif", conversion={"regions": regions, "pack": "PACKING_RAGGED"})
    expected = np.concatenate([pixels[y, x : x + 2] for y, x in corners])
    np.testing.assert_array_equal(reply.array(0), expected)
    np.testing.assert_array_equal(reply.array(1), np.arange(len(corners) + 1) * 2)


def test_csr_lengths_come_in_the_summary(wire, save, tmp_path):
    pixels = save("a.tif")
    reply = wire.read(tmp_path / "a.tif", conversion={"pack": "PACKING_CSR", "threshold": 60000})
    assert reply.header.result.arrays[0].byte_count == -1
    np.testing.assert_array_equal(reply.array(0), pixels[pixels > 60000])


def test_a_long_file_list_comes_in_pages(wire, save, tmp_path):
    folder = tmp_path / "/".join(["d" * 250] * 12)
    save("frame.tif", (4, 4))
    folder.mkdir(parents=True)
    expected = [str(folder / f"f{number}.tif") for number in range(1500)]
    for name in expected:
        os.link(tmp_path / "frame.tif", name)
    assert sum(map(len, expected)) > 4 * 2**20
    files, version = [], ""
    while len(files) < len(expected):
        page = wire.inspect(folder, first_file=len(files), version=version)
        assert page.stack.file_count == len(expected) and page.stack.files
        files += page.stack.files
        version = page.version
    assert files == expected
    listing = list(wire.stream("ListFolder", [{"path": str(folder)}]))
    assert sum(len(page.entries) for page in listing) == len(expected)


def test_names_that_are_not_utf8(wire, save, tmp_path):
    pixels = save(os.fsdecode(b"scan/caf\xe9.tif"))
    (name,) = wire.inspect(tmp_path / "scan").stack.files
    assert name.endswith("caf\uefe9.tif")
    np.testing.assert_array_equal(wire.read(name).array(), pixels)
    assert "x\uefff" in refusal(wire.read, tmp_path / "x\uefff")[2]


@pytest.mark.parametrize(
    ("content", "conversion", "status", "code", "text"),
    [
        (None, {}, "NOT_FOUND", "NOT_FOUND", "No such file"),
        (lambda data: b"", {}, "DATA_LOSS", "BAD_DATA", "empty"),
        (lambda data: data[:-2000], {}, "DATA_LOSS", "BAD_DATA", "truncated"),
        (bytes, {"order": "YQX"}, "INVALID_ARGUMENT", "INVALID_REQUEST", "IYX"),
        (bytes, {"dtype": 99}, "INVALID_ARGUMENT", "INVALID_REQUEST", "99 is not a DType"),
        (bytes, {"bin": [{"axis": "YX"}]}, "INVALID_ARGUMENT", "INVALID_REQUEST", "one letter"),
        (bytes, {"order": "é" * 50_000}, "INVALID_ARGUMENT", "INVALID_REQUEST", ""),
    ],
)
def test_errors_carry_both_codes(wire, save, tmp_path, content, conversion, status, code, text):
    pixels = save("good.tif")
    if content:
        (tmp_path / "a.tif").write_bytes(content((tmp_path / "good.tif").read_bytes()))
    found = refusal(wire.read, tmp_path / "a.tif", conversion=conversion)
    assert found[:2] == (status, code)
    assert text in found[2] and "\n" not in found[2]
    np.testing.assert_array_equal(wire.read(tmp_path / "good.tif").array(), pixels)


def test_an_unknown_option_is_refused_and_not_ignored(wire):
    conversion = message("Conversion").FromString(b"\xa0\x06\x01")
    assert "does not know field 100" in refusal(wire.read, "a.tif", conversion=conversion)[2]


def test_upload_roles(wire, save, tmp_path):
    pixels, dark = save("a.tif"), save("dark.tif", (20, 30))
    requests = []
    for name, role in (("dark.tif", "ROLE_DARK"), ("a.tif", "ROLE_UNSPECIFIED")):
        data = (tmp_path / name).read_bytes()
        part = {"name": name, "size": len(data), "role": role}
        requests.append({"parts": [part], "data": data, "crc32": zlib.crc32(data)})
    reply = Reply.of(wire.stream("ConvertStack", requests))
    np.testing.assert_array_equal(reply.array(), pixels.astype("f4") - dark)


@pytest.mark.parametrize("path", ["../../run 1", "../../run 1/", "../../*/./f*.tif"])
def test_upload_names_keep_their_folders(wire, save, tmp_path, path):
    frames = [save(f"f{number}.tif", (5, 6)) for number in range(12)]
    files = {f"../../run 1/{each.name}": each.read_bytes() for each in tmp_path.iterdir()}
    fields = {"role": "ROLE_REFERENCED", "inputs": {"stack": [path]}}
    np.testing.assert_array_equal(wire.upload(files, **fields).array(), frames)
    del files["../../run 1/f5.tif"]
    if "*" not in path:
        assert refusal(wire.upload, files, **fields)[1] == "AMBIGUOUS_INPUT"


def test_an_upload_has_more_parts_than_the_daemon_has_descriptors(start, tmp_path):
    daemon = start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (256, 256))
    tifffile.imwrite(tmp_path / "a.tif", np.full((2, 2), 7, np.uint16), metadata=None)
    data = (tmp_path / "a.tif").read_bytes()
    result = daemon.wire.upload({f"f{number}.tif": data for number in range(20_000)}).array()
    np.testing.assert_array_equal(result, np.full((20_000, 2, 2), 7))


@pytest.mark.parametrize(
    ("requests", "text"),
    [
        ([], "no request"),
        ([b"\xff\xff\xff"], "not a valid"),
        ([{}], "names no input"),
        ([{"data": b"abc"}], "more data"),
        ([{"parts": [{"name": "a", "size": 4}], "data": b"abc"}], "after 3 of 4 bytes"),
        ([{"parts": [{"name": "a", "size": -1}]}], "no valid name or size"),
        ([{"parts": [{"name": "a"}, {"name": "./a"}]}], "two parts"),
        ([{"parts": [{"name": "a", "size": 3}]}, {"data": b"abc", "crc32": 1}], "checksum"),
    ],
)
def test_malformed_uploads(wire, requests, text):
    assert text in refusal(Reply.of, wire.stream("ConvertStack", requests))[2]
