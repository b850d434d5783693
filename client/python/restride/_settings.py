"""Where the daemon is and how to reach it, from keywords and RESTRIDE_* variables."""

import dataclasses
import os
import re
import socket
from collections.abc import Sequence
from typing import Any, TypedDict

from ._errors import Error, os_errors
from ._options import Path, check_keywords

DEFAULT_ADDRESS = "127.0.0.1:50051"


class ConnectOptions(TypedDict, total=False):
    tls: bool | None
    tls_ca: Path | None
    tls_cert: Path | None
    tls_key: Path | None
    token: str | None
    token_file: Path | None
    connections: int | None
    timeout: float | None
    retry: float | None


@dataclasses.dataclass(frozen=True)
class Settings:
    """Holds the contents of files and not their names, so that it works on any machine."""

    addresses: tuple[str, ...]
    tls: bool = False
    authority: bytes | None = dataclasses.field(default=None, repr=False)
    certificate: bytes | None = dataclasses.field(default=None, repr=False)
    key: bytes | None = dataclasses.field(default=None, repr=False)
    token: str | None = dataclasses.field(default=None, repr=False)
    connections: int | None = None
    timeout: float | None = None
    retry: float = 2.0

    @property
    def name(self) -> str:
        return ", ".join(self.addresses)

    @property
    def has_replicas(self) -> bool:
        return len(self.addresses) > 1 or self.addresses[0].startswith(("dns:", "ipv4:", "ipv6:"))

    @property
    def socket_path(self) -> str | None:
        """The path of the only daemon's Unix socket."""
        return None if self.has_replicas else _unix_path(self.addresses[0])

    def target(self) -> str:
        """All addresses as one name for gRPC, which takes lists of paths or of numbers only."""
        if len(self.addresses) == 1:
            return self.addresses[0]
        paths = [path for path in map(_unix_path, self.addresses) if path is not None]
        if paths:
            if len(paths) < len(self.addresses):
                raise Error("replicas must be all host:port or all unix:PATH")
            return "unix:" + ",".join(paths)
        found = dict.fromkeys(each for address in self.addresses for each in _resolve(address))
        if not found:
            raise Error(f"cannot reach the daemon at {self.name}: no such host", "unavailable")
        if not any(":" in host for host, _ in found):
            return "ipv4:" + ",".join(f"{host}:{port}" for host, port in found)
        mapped = ((host if ":" in host else f"::ffff:{host}", port) for host, port in found)
        return "ipv6:" + ",".join(f"[{host}]:{port}" for host, port in mapped)


def _unix_path(address: str) -> str | None:
    return re.sub("^unix:(//)?", "", address) if address.startswith("unix:") else None


def _resolve(address: str) -> list[tuple[str, str]]:
    """Empty for a replica whose name is gone."""
    host, _, port = address.rpartition(":")
    try:
        entries = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        return []
    return [(str(entry[4][0]), port) for entry in entries]


def _addresses(given: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(given, str):
        given = [given] if given.startswith(("unix:", "ipv4:", "ipv6:")) else given.split(",")
    addresses = tuple(str(address).strip() for address in given)
    for address in addresses or [""]:
        if not re.fullmatch(r"(unix|dns|ipv4|ipv6):.+|[^/]+:\d+", address):
            raise Error(f"{address!r} is not an address such as host:port or unix:PATH")
    return addresses


def _read(path: Path) -> bytes:
    with os_errors(f"read {path}"), open(path, "rb") as file:
        return file.read(1 << 20)


def _pem(path: Path | None) -> bytes | None:
    text = None if path is None else _read(path)
    if text is not None and b"-----BEGIN " not in text:
        raise Error(f"{path} is not a PEM file")
    return text


def _token(text: str | None, path: Path | None) -> str | None:
    origin = "token" if text is not None else path
    if text is None and path is not None:
        text = _read(path).decode("utf-8-sig", "replace")
    if text is not None and not re.fullmatch("[!-~]{1,4096}", text := text.strip()):
        raise Error(f"{origin} must hold only the token: one word of up to 4096 ASCII characters")
    return text


def make_settings(server: str | Sequence[str] | None, keywords: ConnectOptions) -> Settings:
    check_keywords(keywords, ConnectOptions)

    def given(name: str) -> Any:
        value = keywords.get(name)
        return value if value is not None else os.environ.get(f"RESTRIDE_{name.upper()}") or None

    def number(name: str, kind: type[float]) -> Any:
        try:
            if given(name) is None or 0 <= float(given(name)) < float("inf"):
                return given(name) and kind(given(name))
        except (TypeError, ValueError):
            pass
        raise Error(f"{name} must be a number that is not negative, not {given(name)!r}")

    authority, certificate, key = (_pem(given(f"tls_{name}")) for name in ("ca", "cert", "key"))
    if (certificate is None) != (key is None):
        raise Error("mutual TLS needs both a certificate and its key")
    addresses = _addresses(server if server is not None else given("server") or DEFAULT_ADDRESS)
    asks_for_tls = str(given("tls") or False).lower() not in ("0", "false", "no", "off")
    return Settings(
        addresses,
        tls=bool(asks_for_tls or authority or certificate) and _unix_path(addresses[0]) is None,
        authority=authority,
        certificate=certificate,
        key=key,
        token=_token(keywords.get("token"), given("token_file")),
        connections=number("connections", int) or None,
        timeout=number("timeout", float) or None,
        retry=Settings.retry if given("retry") is None else number("retry", float),
    )
