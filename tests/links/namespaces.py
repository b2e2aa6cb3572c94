"""Networks and files of a test's own, for programs that play other machines."""

import contextlib
import ctypes
import os

import pytest

from tests.links.rig import run

CLONE_NEWNET = 0x40000000
HOST, GUEST, NOBODY = "192.0.2.1", "192.0.2.2", "192.0.2.3"

libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def new_namespace():
    """Moves this thread, and so what it starts, into a new namespace. Yields the previous one."""
    with open("/proc/thread-self/ns/net", "rb") as previous:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"a network namespace needs root: {os.strerror(ctypes.get_errno())}")
        try:
            yield previous
        finally:
            assert libc.setns(previous.fileno(), CLONE_NEWNET) == 0


def configure(*commands):
    result = run("ip", "-batch", "-", input="\n".join(commands) + "\n")
    assert result.returncode == 0, result.stderr


@contextlib.contextmanager
def two_machines(on_host):
    """Calls on_host in one namespace, and yields its result in another. A cable joins them."""
    with new_namespace():
        configure("link set lo up")
        with new_namespace() as outer:
            peer = f"guest netns /proc/{os.getpid()}/fd/{outer.fileno()}"
            configure(f"link add host type veth peer name {peer}")
            configure(f"address add {HOST}/24 dev host", "link set host up")
            result = on_host()
        configure(f"address add {GUEST}/24 dev guest", "link set guest up")
        yield result


def with_files(rig, files):
    """The start of a command that sees these texts at these paths, in a mount namespace."""
    mounts = []
    for path, text in files.items():
        source = rig.folder / f"{next(rig.numbers)}.file"
        source.write_text(text + "\n")
        mounts.append(f"mount --bind {source} {path} && ")
    as_root = ["--map-root-user"] if os.geteuid() else []
    return ["unshare", *as_root, "--mount", "sh", "-c", "".join(mounts) + 'exec "$@"', "sh"]
