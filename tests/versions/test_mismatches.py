"""On every link, a user is told both sides' versions, and which side to upgrade.

No other release exists to test against, so something in the middle changes the numbers.
"""

import contextlib
import socket
import sqlite3
import struct
import threading

import pytest

from tests.links.rig import dial, refusal, run
from tools import vgpu
from tools.project import build_dir
from tools.versions import protocol
from tools.versions.channel import GRANT, Channel

SYSTEM_DRIVER_MISMATCH = 803


@contextlib.contextmanager
def server(path, serve):
    """Serves one caller on a thread, and gives the address."""

    def accept():
        with listener.accept()[0] as caller:
            listener.close()
            serve(caller)

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        listener.settimeout(60)
        thread = threading.Thread(target=accept)
        thread.start()
        yield f"unix:{path}"
        thread.join()


def patched(data, offset, *numbers):
    return (
        data[:offset]
        + struct.pack(f"<{len(numbers)}I", *numbers)
        + data[offset + 4 * len(numbers) :]
    )


def first_message(channel, ring):
    while not channel.peer_is_gone():
        for message in channel.receive(ring):
            return message
    raise AssertionError(f"nothing came on the {ring} ring")


@pytest.mark.parametrize(
    ("theirs", "remedy"),
    [(b"2", "Upgrade vgpu's guest libraries"), (b"0", "Upgrade that vgpud or agent")],
)
def test_the_grant(rig, theirs, remedy):
    def serve(caller):
        caller.recv(8)
        caller.sendall(GRANT.pack(b"vgpu-ch" + theirs, 0, 0, 0, b""))

    with server(rig.folder / "other", serve) as address:
        line = refusal({"server": address})
    assert f"channel version {theirs.decode()}, and these libraries version 1. {remedy}" in line


def hello(version):
    """The bytes that the guests of every release start with, but for their process id."""
    return struct.pack("<HIIII", 1, 1, version, version, 0)


@pytest.mark.parametrize(("theirs", "older"), [(1, "guest"), (900, "host")])
def test_a_host_answers_the_hello_of_any_version(rig, theirs, older):
    rig.daemon()
    with contextlib.closing(Channel.request(rig.local)) as worker:
        worker.send("command", hello(theirs) + bytes(4))
        reply = first_message(worker, "reply")
    versions = f"the guest speaks protocol {theirs} and the host {protocol.version()}"
    assert reply == mismatch(f"{versions}. Upgrade vgpu on the {older}.")


def mismatch(text):
    """The bytes with which the hosts of every release refuse a hello."""
    return struct.pack("<HIiI", 0, 1, SYSTEM_DRIVER_MISMATCH, len(text)) + text.encode()


def test_a_guest_shows_the_refusal_of_any_version(rig):
    heard = []

    def serve(caller):
        guest = Channel.grant(caller, 128 << 20, 0)
        heard.append(first_message(guest, "command")[:-4])
        guest.send("reply", mismatch("Upgrade vgpu on the host."))
        while not guest.peer_is_gone():
            continue

    with server(rig.folder / "other", serve) as address:
        result = run(build_dir() / "tests/play_scene", "devices", env={"VGPU_SERVER": address})
    assert heard == [hello(protocol.version())]
    assert result.returncode != 0
    assert vgpu.messages(result.stderr)[0] == "vgpu: Upgrade vgpu on the host."


@pytest.mark.parametrize(("offered", "older"), [((3, 4), "host"), ((1, 1), "guest")])
def test_the_streams_greeting(rig, offered, older):
    def serve(agent):
        with dial(rig.local) as host, host.makefile("rb") as answer:
            host.sendall(patched(agent.recv(100)[:16], 8, *offered))
            agent.sendall(answer.read())

    rig.daemon()
    # The first caller is the agent's announcement of itself.
    with server(rig.folder / "middle", serve):
        _, address = rig.agent({"server": f"unix:{rig.folder}/middle"})
    (rig.folder / "middle").unlink()
    with server(rig.folder / "middle", serve):
        line = refusal({"server": address})
    versions = f"stream versions {offered[0]} to {offered[1]} and the host 2"
    assert f"{versions}. Upgrade vgpu on the {older}." in line


@pytest.mark.parametrize(("theirs", "older"), [(3, "guest"), (1, "host")])
def test_the_pci_board(rig, theirs, older):
    region = rig.folder / "region"
    with region.open("wb") as file:
        file.truncate(8 << 20)
    daemon = rig.daemon("--listen", f"pci:{region}")
    daemon.popen.terminate()
    daemon.popen.wait()
    with region.open("r+b") as file:
        file.seek(8)
        file.write(struct.pack("<I", theirs))
    versions = f"version {theirs} of the PCI link, and this agent version 2"
    assert f"{versions}. Upgrade vgpu on the {older}." in refusal({"server": f"pci:{region}"})


@pytest.mark.parametrize(("theirs", "older"), [(b"2", "vgpud"), (b"0", "the vgpu command")])
def test_the_admin_socket(rig, theirs, older):
    def serve(command):
        with dial(f"unix:{rig.state}/admin.sock") as daemon, daemon.makefile("rb") as answer:
            daemon.sendall(command.recv(128).replace(b"admin-1", b"admin-" + theirs))
            command.sendall(answer.read())

    rig.daemon()
    other = rig.folder / "other"
    other.mkdir()
    with server(other / "admin.sock", serve):
        result = run(vgpu.program("vgpu"), "tenant", "add", "vm", "--state", other)
    assert result.returncode != 0
    versions = f"admin version 1, and the vgpu command version {theirs.decode()}"
    assert f"{versions}. Upgrade {older}" in result.stderr


def test_the_database(rig):
    rig.tenant("add", "vm")
    with contextlib.closing(sqlite3.connect(rig.state / "vgpu.db")) as database:
        database.execute("PRAGMA user_version = 9")
    before = (rig.state / "vgpu.db").read_bytes()
    for result in rig.try_tenant("add", "other"), run(*rig.daemon_command()):
        assert result.returncode != 0
        assert "format 9, from a newer vgpu; this one reads format 2. Upgrade vgpu" in result.stderr
    assert (rig.state / "vgpu.db").read_bytes() == before
