"""What one client does: honest calls, and the ways in which calls go wrong."""

import contextlib
import threading
import time
import zlib

import grpc
from restride._wire import pb as schema

STALL_SECONDS = 5
PIECE_BYTES = 1 << 20


class Client:
    """One connection. Each public method makes one request, and raises if its outcome is wrong."""

    def __init__(self, address, root, rng):
        self.address, self.root, self.rng = address, root, rng
        self.checked_bytes = self.retries = 0
        self.channel = self._connect()

    def _connect(self, *options):
        own = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        return grpc.insecure_channel(self.address, [*own, *options])

    def _slow_channel(self):
        """With a small window, so that the daemon must wait for this client."""
        return self._connect(("grpc.http2.bdp_probe", 0))

    def _call(self, method, requests, channel=None, timeout=300):
        response = getattr(schema, f"{method}Response")
        path = f"/restride.v1.Restride/{method}"
        call = (channel or self.channel).stream_stream(path, None, response.FromString)
        return call(iter(requests), timeout=timeout)

    def _read_request(self, case, **changes):
        fields = {"inputs": case.inputs, "conversion": case.conversion, **changes}
        return [schema.ReadStackRequest(**fields).SerializeToString()]

    def _files(self, case):
        paths = [self.root / name for names in case.inputs.values() for name in names]
        files = [each for path in paths for each in (path.iterdir() if path.is_dir() else [path])]
        return {str(each.relative_to(self.root)): each.read_bytes() for each in files}

    def _upload_requests(self, case, files=None, checksum=zlib.crc32):
        files = files or self._files(case)
        parts = [{"name": n, "size": len(d), "role": "ROLE_REFERENCED"} for n, d in files.items()]
        data = b"".join(files.values())
        pieces = (data[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES))
        first = {"inputs": case.inputs, "conversion": case.conversion, "parts": parts}
        messages = [first, *({"data": piece, "crc32": checksum(piece)} for piece in pieces)]
        return [schema.ConvertStackRequest(**each).SerializeToString() for each in messages]

    def _check(self, responses, case):
        """Each chunk is compared as it comes, so a call that is cut short is checked too."""
        ranges, summary = [[] for _ in case.arrays], None
        for response in responses:
            if response.HasField("summary"):
                summary = response.summary
            elif response.HasField("chunk"):
                chunk, data = response.chunk, response.chunk.data
                assert case.arrays[chunk.array].startswith(data, chunk.offset), "wrong bytes"
                assert zlib.crc32(data) == chunk.crc32, "a wrong checksum"
                ranges[chunk.array].append((chunk.offset, len(data)))
                self.checked_bytes += len(data)
        for array, expected, got in zip(summary.result.arrays, case.arrays, ranges, strict=True):
            end = 0
            for offset, size in sorted(got):
                assert offset == end, "a gap or an overlap"
                end += size
            assert end == len(expected) == array.byte_count, "a wrong length"

    def _convert(self, method, requests, case):
        # On a busy machine, this thread can be kept waiting until the daemon takes it for stalled.
        with self._ending_with("OK", "CANCELLED"):
            self._check(self._call(method, requests), case)
            return
        self.retries += 1
        self._check(self._call(method, requests), case)

    @contextlib.contextmanager
    def _ending_with(self, *codes):
        try:
            yield
        except grpc.RpcError as error:
            if error.code().name not in codes:
                raise
        else:
            assert "OK" in codes, f"a call succeeded in place of {codes}"

    def read(self, case):
        request = self._read_request(case, delivery={"any_order": self.rng.random() < 0.5})
        self._convert("ReadStack", request, case)

    def upload(self, case):
        self._convert("ConvertStack", self._upload_requests(case), case)

    def inspect(self, case):
        request = schema.InspectStackRequest(inputs=case.inputs, conversion=case.conversion)
        (response,) = self._call("InspectStack", [request.SerializeToString()])
        assert response.result.arrays[-1].byte_count == len(case.arrays[-1])

    def cancel(self, case):
        if self.rng.random() < 0.5:
            call = self._call("ReadStack", self._read_request(case))
        else:
            call = self._call("ConvertStack", self._upload_requests(case))
        time.sleep(self.rng.random() / 10)
        call.cancel()

    def miss_deadline(self, case):
        call = self._call("ReadStack", self._read_request(case), timeout=self.rng.random() / 10)
        with self._ending_with("DEADLINE_EXCEEDED", "OK"):
            self._check(call, case)

    def disconnect(self, case):
        with self._slow_channel() as channel:
            next(self._call("ReadStack", self._read_request(case), channel))

    def stall_reading(self, case):
        with self._slow_channel() as channel, self._ending_with("CANCELLED", "OK"):
            call = self._call("ReadStack", self._read_request(case), channel)
            time.sleep(self.rng.random() * 1.5 * STALL_SECONDS)
            self._check(call, case)

    def stall_uploading(self, case):
        """It never goes on, so the daemon must end it."""
        ended = threading.Event()

        def requests():
            yield from self._upload_requests(case)[:2]
            ended.wait()

        try:
            with self._ending_with("CANCELLED"):
                list(self._call("ConvertStack", requests()))
        finally:
            ended.set()

    def send_noise(self, _):
        method = self.rng.choice(["ReadStack", "ConvertStack", "InspectStack"])
        with self._ending_with("INVALID_ARGUMENT"):
            list(self._call(method, [b"\x0a\xff\x7f" + self.rng.bytes(self.rng.integers(3000))]))

    def ask_wrongly(self, case):
        mistakes = [
            ("INVALID_ARGUMENT", {"conversion": {"order": "QQ"}}),
            ("INVALID_ARGUMENT", {"conversion": {"select": [{"axis": "Y", "index": 2**62}]}}),
            ("NOT_FOUND", {"inputs": {"stack": ["absent.tif"]}}),
            ("PERMISSION_DENIED", {"inputs": {"stack": ["../outside.tif"]}}),
        ]
        code, changes = mistakes[self.rng.integers(len(mistakes))]
        with self._ending_with(code):
            list(self._call("ReadStack", self._read_request(case, **changes)))

    def upload_damage(self, case):
        kind = self.rng.integers(3)
        if kind == 0:
            halves = {name: data[: len(data) // 2] for name, data in self._files(case).items()}
            requests = self._upload_requests(case, halves)
        elif kind == 1:
            requests = self._upload_requests(case, checksum=lambda piece: zlib.crc32(piece) ^ 1)
        else:
            requests = self._upload_requests(case)[:-1]
        with self._ending_with("DATA_LOSS", "INVALID_ARGUMENT"):
            list(self._call("ConvertStack", requests))
