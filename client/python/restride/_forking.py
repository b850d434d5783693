"""What keeps gRPC and the hand-off usable in a forked child, such as a DataLoader's worker."""

import os
import weakref
from typing import Protocol

# Without this, gRPC's connections fail at random after a fork. Its core reads the variable when
# the first channel opens, but its Python half has read it already if it was imported before.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "1")

import grpc
from grpc._cython import cygrpc

if os.environ["GRPC_ENABLE_FORK_SUPPORT"] == "1":
    cygrpc._GRPC_ENABLE_FORK_SUPPORT = True


class Inherited(Protocol):
    def disown(self) -> None:
        """Called in a child, to let go of what belongs to the parent."""


_inherited: weakref.WeakSet[Inherited] = weakref.WeakSet()
_idle_channels: dict[int, grpc.Channel] = {}
_forks = 0


def disown_in_children(resource: Inherited) -> None:
    _inherited.add(resource)


def fork_count() -> int:
    return _forks


def keep_grpc_running(target: str) -> None:
    """gRPC stops in the background after its last channel closes, and a fork meanwhile hangs the
    child. A channel that is never used, and so never connects, prevents that."""
    if os.getpid() not in _idle_channels:
        _idle_channels[os.getpid()] = grpc.insecure_channel(target)


def _count_fork() -> None:
    global _forks
    _forks += 1


def _disown_all() -> None:
    for resource in list(_inherited):
        resource.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork, after_in_child=_disown_all)
