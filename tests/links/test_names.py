"""A host name that is slow to resolve, or never does, holds up nobody else."""

import contextlib
import socket
import struct
import threading

import pytest

from tests.links.namespaces import configure, new_namespace, with_files
from tests.links.rig import OK, assert_reaches, complaint, wait_until
from tools import vgpu

IPV4 = 1
# More than the threads of the C library's own asynchronous resolver.
STUCK_NAMES = 25


class NameServer:
    """Says that names are 127.0.0.1, but that "missing" is not. It holds back those in "stuck"."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 53))
        self.stuck, self.held = {"stuck"}, []
        self.lock = threading.Lock()

    def serve(self):
        while (question := self.socket.recvfrom(512))[0]:
            with self.lock:
                self.take(*question)

    def take(self, query, sender):
        label = query[13 : 13 + query[12]].decode().rstrip("0123456789")
        if label in self.stuck:
            self.held.append((query, sender))
            return
        end = query.index(0, 12) + 5
        found = label != "missing" and query[end - 3] == IPV4
        header = struct.pack(">5H", 0x8183 if label == "missing" else 0x8180, 1, found, 0, 0)
        record = struct.pack(">3HIH4B", 0xC00C, IPV4, 1, 0, 4, 127, 0, 0, 1) if found else b""
        self.socket.sendto(query[:2] + header + query[12:end] + record, sender)

    def release(self):
        with self.lock:
            self.stuck.clear()
            for question in self.held:
                self.take(*question)


@pytest.fixture
def names(rig):
    """Leaves the test in a network of its own. Commands that start with .prefix use the server."""
    with new_namespace():
        configure("link set lo up")
        server = NameServer()
        files = {
            "/etc/resolv.conf": "nameserver 127.0.0.1\noptions timeout:30",
            "/etc/nsswitch.conf": "hosts: dns",
        }
        server.prefix = with_files(rig, files)
        thread = threading.Thread(target=server.serve)
        thread.start()
        with contextlib.closing(server.socket):
            yield server
            server.socket.sendto(b"", ("127.0.0.1", 53))
            thread.join()


def by_number(way):
    return way | {"server": "tls://127.0.0.1:" + way["server"].rpartition(":")[2]}


def test_tenants_do_not_wait_for_each_others_names(rig, names):
    stuck = [f"tls://stuck{number}.test:{7000 + number}" for number in range(STUCK_NAMES)]
    for name, addresses in ("a", stuck[:13]), ("b", stuck[13:]):
        rig.tenant("add", name, *[word for each in addresses for word in ("--listen", each)])
    first = rig.add("first", "tls://good.test:7100")
    own = ["--listen", "tls://stuck.test:7103"]
    daemon = rig.start([*names.prefix, *rig.daemon_command(*own)])
    daemon.wait_for("listening on tls://good.test", 5)
    assert_reaches(by_number(first))
    wait_until(lambda: len({sender for _, sender in names.held}) > STUCK_NAMES, 5)

    assert_reaches(by_number(rig.add("second", "tls://good.test:7101")))
    line = complaint(rig.try_tenant("add", "typo", "--listen", "tls://missing.test:7102"))
    assert "is saved" in line and "cannot look up missing.test: Name or service not known" in line
    line = complaint(rig.try_tenant("set", "b", "--listen", stuck[-1]))
    assert "is saved" in line and "the name server has not answered" in line

    names.release()
    daemon.wait_for(f"listening on {stuck[-1]}.* tenant b", 5)
    assert_reaches(by_number({"server": stuck[-1], "key": rig.key_file("b")}))
    assert daemon.output().count("cannot look up") == 1


def test_an_agent_uses_the_last_address_while_its_name_server_is_away(rig, names, scenario):
    key = rig.add("vm", "tls://127.0.0.1:7100")["key"]
    rig.daemon()
    address = f"unix:{rig.folder}/agent.sock"
    options = ["--server", "tls://host.test:7100", "--key", key, "--listen", address]
    rig.start([*names.prefix, vgpu.program("vgpu"), "agent", *options])
    assert scenario(address, "init").finish() == ([OK], [])
    names.stuck.add("host")
    assert scenario(address, "prepare decode").finish() == ([OK, OK], [])
    assert names.held
