"""Stalled connections are bounded, and never keep out a healthy one. See also test_admission.py."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import struct
from pathlib import Path

import pytest

from tests.links.rig import OK, dial, run, wait_until
from tests.monitoring.host import Host
from tools import vgpu

FLOOD = 400
MEMORY_CAP = 32 << 20


def flood(rig, connect, openings):
    callers = [rig.stack.enter_context(connect()) for _ in range(FLOOD)]
    for index, caller in enumerate(callers):
        with contextlib.suppress(OSError):
            caller.sendall(openings[index % len(openings)])
    return callers


def count_held(callers):
    poller = select.poll()
    for caller in callers:
        poller.register(caller, select.POLLRDHUP)
    return len(callers) - len(poller.poll(0))


def assert_small(server):
    status = Path(f"/proc/{server.popen.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10 < MEMORY_CAP


def test_silent_programs_cost_the_agent_no_slice_or_worker(rig, host_address, scenario):
    rig.daemon("--listen", host_address)
    agent, address = rig.agent({"server": host_address})
    callers = flood(rig, lambda: dial(address), [b""])
    healthy = scenario(address, "prepare pause decode")
    assert healthy.next_results(1) == [OK]
    assert count_held(callers) <= 256 and len(agent.children()) <= 1
    assert json.loads(top(rig))["tenants"][0]["processes"] == 1
    assert b"too many connections are waiting" in callers[0].recv(512)
    assert healthy.finish() == ([OK, OK], [])
    assert_small(agent)


@pytest.mark.parametrize("open_files", [64, 1024])
def test_silent_guests_leave_descriptors_for_a_healthy_one(rig, scenario, open_files):
    daemon = rig.start(["prlimit", f"--nofile={open_files}", *rig.daemon_command()])
    callers = flood(rig, lambda: dial(rig.local), [b""])
    assert scenario(rig.local, "prepare decode").finish() == ([OK, OK], [])
    assert count_held(callers) <= open_files // 4
    assert 1 <= daemon.output().count("too many callers are waiting") < 40
    assert_small(daemon)


def test_a_socket_that_lingers_does_not_hold_up_whoever_is_sent_it(rig, scenario):
    refused = f"unix:{rig.folder}/refused.sock"
    rig.tenant("add", "refused", "--listen", refused)
    rig.tenant("quarantine", "refused")
    daemon = rig.daemon()
    server = rig.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    with dial(refused) as caller:
        # So that the copy which vgpud drops is the last.
        daemon.popen.send_signal(signal.SIGSTOP)
        with socket.create_connection(server.getsockname()) as lingering:
            lingering.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                while lingering.send(bytes(1 << 20)):
                    pass
            lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 60))
            socket.send_fds(caller, [b"vgpu-ch1"], [lingering.fileno()])
        daemon.popen.send_signal(signal.SIGCONT)
        assert b"is quarantined" in caller.recv(512)
    assert scenario(rig.local, "prepare decode").finish() == ([OK, OK], [])


def top(rig):
    result = run(vgpu.program("vgpu"), "top", "--json", "--interval", "10ms", "--state", rig.state)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_stalled_admin_connections_keep_no_command_out(rig):
    daemon = rig.daemon()
    callers = flood(rig, lambda: dial(f"unix:{rig.state}/admin.sock"), [b""])
    rig.tenant("add", "vm")
    assert '"vm"' in top(rig)
    assert count_held(callers) <= 32
    assert_small(daemon)


def test_stalled_scrapers_hold_up_neither_scrapers_nor_guests(rig, scenario):
    host = Host(rig)
    daemon = host.daemon
    descriptors = len(os.listdir(f"/proc/{daemon.popen.pid}/fd"))

    def connect():
        caller = socket.socket()
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        caller.connect(("127.0.0.1", host.port))
        return caller

    never_read = b"GET /metrics HTTP/1.1\r\nHost: vgpud\r\n\r\n"
    flood(rig, connect, [b"", b"GET /met", never_read, b"GET /" + b"x" * 20000])
    assert host.metric("processes") == 0
    wait_until(lambda: len(os.listdir(f"/proc/{daemon.popen.pid}/fd")) <= descriptors + 32, 5)
    assert "too many scrapers" in daemon.output()
    assert scenario(rig.local, "prepare decode").finish() == ([OK, OK], [])
    assert_small(daemon)
