"""Who gets in over a stream, and what the others are told."""

import contextlib
import os
import random
import re
import shutil
import socket
import ssl
import struct
import sys
import threading
import time

import pytest

from tests.links.rig import OK, assert_reaches, dial, refusal, run, wait_until, workers
from tools import vgpu
from tools.process import free_port
from tools.project import build_dir

MAGIC = b"vgpu-str"
VERSION = 2


def greeting(oldest=VERSION, newest=VERSION):
    """For a program, from a machine with no ids."""
    return MAGIC + struct.pack("<II", oldest, newest) + bytes(40)


def edited_key(way, old, new):
    way["key"].write_text(re.sub(old, new, way["key"].read_text()))
    return way


def test_a_wrong_key_is_named_at_both_ends(rig, tls):
    way = edited_key(rig.add("vm", tls), r"\w{16}$", "0" * 16)
    daemon = rig.daemon()
    line = refusal(way)
    assert 'wrong key for the tenant "vm"' in line and "vgpu tenant key vm" in line
    daemon.wait_for(r'refused a caller from 127\.0\.0\.1 .*wrong key for the tenant "vm"')


def test_one_tenants_key_does_not_open_anothers_name(rig, tls):
    rig.add("other", tls)
    way = edited_key(rig.add("vm", tls), ":vm:", ":other:")
    rig.daemon()
    assert 'wrong key for the tenant "other"' in refusal(way)


def test_a_key_works_only_at_its_tenants_addresses(rig, tls):
    rig.add("other", tls)
    way = rig.add("vm", f"tls://127.0.0.1:{free_port()}")
    rig.daemon()
    assert_reaches(way)
    line = refusal(way | {"server": tls})
    assert 'no tenant "vm" at this address' in line and "vgpu tenant list" in line


STAND_IN_RELAY = """#!{python}
import os
os.write(3, b"vm".ljust(128, b"\\0"))
os.write(5, os.read(3, 96)[64:].hex().encode().ljust(1024, b"\\0"))
"""


def test_a_relay_gets_no_key_without_its_callers_proof(rig, tls):
    secret = rig.add("vm", tls)["key"].read_text().strip().rpartition(":")[2]
    host = rig.folder / "lib/vgpu/host"
    shutil.copytree(build_dir() / "lib/vgpu/host", host, copy_function=os.symlink)
    (host / "vgpu-relay").unlink()
    (host / "vgpu-relay").write_text(STAND_IN_RELAY.format(python=sys.executable))
    (host / "vgpu-relay").chmod(0o755)
    (rig.folder / "bin").mkdir()
    program, *options = rig.daemon_command()
    daemon = rig.start([shutil.copy(program, rig.folder / "bin"), *options])
    with dial(tls) as caller:
        caller.sendall(b"\x16")
        assert daemon.wait_for("refused ([0-9a-f]{64})")[1] != secret


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_a_host_may_be_a_name_or_ipv6(rig, host):
    if host == "[::1]" and not has_ipv6():
        pytest.skip("this machine's loopback has no IPv6")
    way = rig.add("vm", f"tls://{host}:{free_port()}")
    rig.daemon()
    assert_reaches(way)


def test_tls_is_version_1_3_with_an_ephemeral_key(rig, tls):
    secret = rig.add("vm", tls)["key"].read_text().strip().rpartition(":")[2]
    rig.daemon()
    client = ["openssl", "s_client", "-connect", tls.removeprefix("tls://"), "-psk", secret]
    client += ["-psk_identity", "vm"]
    new = run(*client, "-tls1_3", "-allow_no_dhe_kex", input="")
    assert "Reused, TLSv1.3" in new.stdout
    assert re.search("Temp Key|Negotiated TLS1.3 group", new.stdout)
    assert "alert protocol version" in run(*client, "-tls1_2", input="").stderr


def test_a_tls_address_takes_no_bare_stream(rig, tls):
    rig.add("vm", tls)
    daemon = rig.daemon()
    for opening in (greeting(), b"vgpu-ch1"):
        with dial(tls) as connection, contextlib.suppress(ConnectionResetError):
            connection.sendall(opening)
            assert b"vgpu" not in connection.recv(100)
    wait_until(lambda: daemon.output().count("handshake failed") == 2)


@contextlib.contextmanager
def stand_in(listener, answer):
    """Calls answer with the first connection, and then holds that open."""
    held = []

    def serve():
        held.append(listener.accept()[0])
        with contextlib.suppress(OSError):
            answer(held[0])

    listener.settimeout(30)
    thread = threading.Thread(target=serve)
    thread.start()
    with listener:
        yield
        thread.join()
        held[0].close()


def refusal_by(rig, answer):
    """What a guest is told when something else holds its host's TLS port."""
    listener = socket.create_server(("127.0.0.1", 0))
    way = rig.add("vm", f"tls://127.0.0.1:{listener.getsockname()[1]}")
    with stand_in(listener, answer):
        return refusal(way)


def test_a_port_that_never_answers_is_named_before_the_program_gives_up(rig):
    assert re.search("cannot reach tls:.* did not answer in time", refusal_by(rig, lambda _: None))


def test_another_protocol_is_not_vgpu(rig):
    assert "not vgpu" in refusal_by(rig, lambda peer: peer.sendall(b"SSH-2.0-OpenSSH_9.2\r\n"))


def test_a_server_with_a_certificate_in_place_of_the_key_is_not_vgpu(rig):
    pem = rig.folder / "server.pem"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=localhost"
    run(*request.split(), "-keyout", pem, "-out", f"{pem}.crt", check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{pem}.crt", pem)
    line = refusal_by(rig, lambda peer: context.wrap_socket(peer, server_side=True))
    assert "not vgpu" in line and "certificate" in line


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (MAGIC + struct.pack("<II", 3, 0), "the host speaks stream version 3"),
        (MAGIC + struct.pack("<II", 1, 10) + b"not\ntoday.", "not today."),
        (MAGIC + struct.pack("<II", 1, 2**32 - 1) + b"x" * 600, "xxxx"),
        (b"HTTP/1.1 400 Bad Request\r\n", "not vgpu"),
    ],
    ids=["newer", "refusal", "endless-refusal", "http"],
)
def test_the_agent_passes_on_why_the_host_will_not_do(rig, answer, expected):
    listener = socket.create_server(str(rig.folder / "host"), family=socket.AF_UNIX)
    _, address = rig.agent({"server": f"unix:{rig.folder}/host"})
    with listener.accept()[0] as announcement:
        announcement.recv(100)
        announcement.sendall(MAGIC + struct.pack("<II", VERSION, 0))
    with stand_in(listener, lambda peer: peer.sendall(answer)):
        assert expected in refusal({"server": address})


@pytest.mark.parametrize(
    ("oldest", "newest", "expected"),
    [(1, 9, b""), (3, 9, b"Upgrade vgpu on the host."), (1, 1, b"Upgrade vgpu on the guest.")],
)
def test_the_host_picks_a_version_or_says_whom_to_upgrade(rig, oldest, newest, expected):
    rig.daemon()
    with dial(rig.local) as connection, connection.makefile("rb") as answer:
        connection.sendall(greeting(oldest, newest))
        magic, version, size = struct.unpack("<8sII", answer.read(16))
        assert (magic, version, bool(size)) == (MAGIC, VERSION, bool(expected))
        assert answer.read(size).endswith(expected)


def test_stalled_and_junk_callers_keep_nobody_out(rig, way, scenario):
    daemon = rig.daemon()
    _, address = rig.agent(way)
    running = scenario(address, "prepare pause decode")
    assert running.next_results(1) == [OK]

    # More than vgpud keeps waiting: the silent, those that stop part-way, and those that send junk.
    junk = random.Random(1)
    openings = [b""] * 300 + [b"\x16\x03"] * 20 + [junk.randbytes(2000) for _ in range(20)]
    callers = [rig.stack.enter_context(dial(way["server"])) for _ in openings]
    for caller, opening in zip(callers, openings, strict=True):
        if opening:
            caller.sendall(opening)
    assert scenario(address, "prepare decode").finish() == ([OK, OK], [])

    for caller in callers:
        with contextlib.suppress(ConnectionResetError):
            while caller.recv(4096):
                pass
    wait_until(lambda: len(daemon.children()) == 2 and len(workers(daemon)) == 1)
    assert running.finish() == ([OK, OK], [])


def test_junk_costs_few_relays_and_log_lines_and_guests_are_not_slowed(rig):
    way = rig.add("vm", f"unix:{rig.folder}/vm.sock")
    daemon = rig.daemon()

    def is_answered(address, opening):
        with dial(address) as caller, contextlib.suppress(ConnectionResetError):
            caller.sendall(opening)
            return caller.recv(1) != b""
        return False

    start = time.monotonic()
    relays = sum(is_answered(way["server"], b"not a greeting at all") for _ in range(400))
    lines = daemon.output().count("refused")
    seconds = time.monotonic() - start
    assert 64 <= relays <= 80 + 11 * seconds
    assert 1 <= lines <= 22 + seconds
    assert all(is_answered(rig.local, greeting()) for _ in range(100))


def test_an_agent_knows_its_own_socket_by_any_name(rig):
    (rig.folder / "alias").symlink_to("default.sock")
    options = ["--server", f"unix:{rig.folder}/alias", "--listen", rig.local]
    result = run(vgpu.program("vgpu"), "agent", *options)
    assert result.returncode == 1 and "the agent's own socket" in result.stderr
    assert not (rig.folder / "default.sock").exists()


def test_a_flood_displaces_only_its_own_callers(rig, tls):
    rig.add("vm", tls)
    rig.daemon()
    with dial(rig.local) as slow:
        flood = [rig.stack.enter_context(dial(tls)) for _ in range(300)]
        assert flood[0].recv(1) == b""
        slow.sendall(greeting())
        assert slow.recv(16, socket.MSG_WAITALL) == MAGIC + struct.pack("<II", VERSION, 0)


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        ("run --server {tls} true", 2, "needs --key FILE"),
        ("run --server {local} --key {missing} true", 2, "only for a tls:// server"),
        ("run --server {tls} --key {missing} true", 125, "vgpu tenant key NAME"),
        ("run --server tls://127.0.0.1 true", 125, "tls://HOST:PORT"),
        ("agent --listen {local}", 2, "--server"),
        ("agent --server {local} --listen {local}", 2, "the agent's own socket"),
        ("agent --server {local} --listen {tls}", 2, "unix:PATH"),
        ("agent --server {tls} --listen {local}", 2, "needs --key FILE"),
        ("agent --server {tls} --listen {local} --key {missing}", 1, "No such file"),
    ],
)
def test_a_mistake_on_the_command_line_gets_one_line(rig, tls, words, status, expected):
    values = {"tls": tls, "local": rig.local, "missing": rig.folder / "missing"}
    result = run(vgpu.program("vgpu"), *(word.format(**values) for word in words.split()))
    (line,) = result.stderr.splitlines()
    assert result.returncode == status and expected in line
