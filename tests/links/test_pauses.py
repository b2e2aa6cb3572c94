"""A machine that is paused or out of reach keeps its programs, and one that has gone does not."""

import os
import signal
import socket
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from tests.links.namespaces import HOST, configure, two_machines, with_files
from tests.links.rig import LOST, OK, wait_until, workers
from tools import vgpu

SETTING = '"vgpu tenant set --silence"'
# Past the 3 s after which a silence is mentioned, and after which a restarted machine is dropped.
NOTABLE_SECONDS = 4.5


@dataclass
class Stream:
    """A program that has made its first calls, and the processes that serve it."""

    program: object
    worker: int
    relay: int
    pump: int

    def signal_guest(self, how):
        os.kill(self.program.popen.pid, how)
        os.kill(self.pump, how)

    def signal_host(self, how):
        os.kill(self.relay, how)

    def go_on(self):
        print(file=self.program.popen.stdin, flush=True)

    def await_line(self):
        """Reads no further, so that finish() gets the rest."""
        line = b""
        while not line.endswith(b"\n"):
            assert (byte := os.read(self.program.popen.stderr.fileno(), 1))
            line += byte
        return line.decode()


def start_agent(rig, daemon, way, name, prefix=()):
    """Returns once it has announced itself."""
    relays = set(daemon.children())
    address = f"unix:{rig.folder}/{name}.sock"
    options = [word for option, value in way.items() for word in (f"--{option}", value)]
    agent = rig.start([*prefix, vgpu.program("vgpu"), "agent", *options, "--listen", address])
    time.sleep(0.05)
    wait_until(lambda: not agent.children() and set(daemon.children()) <= relays)
    return agent, address


def start_stream(scenario, daemon, agent, steps):
    process, address = agent
    before = {*daemon.children(), *process.children()}
    program = scenario(address, f"prepare decode pause {steps}")
    assert program.next_results(2) == [OK, OK]
    (worker,) = set(workers(daemon)) - before
    (relay,) = set(daemon.children()) - before - {worker}
    (pump,) = set(process.children()) - before
    return Stream(program, worker, relay, pump)


def on_both_links(rig, tls):
    ways = {"tls": rig.add("tls", tls), "bare": rig.add("bare", f"unix:{rig.folder}/v.sock_52")}
    daemon = rig.daemon()
    return daemon, [start_agent(rig, daemon, way, name) for name, way in ways.items()]


def wake_ups(stream):
    texts = (Path(f"/proc/{pid}/status").read_text() for pid in (stream.relay, stream.pump))
    return sum(int(text.split("\nvoluntary_ctxt_switches:")[1].split()[0]) for text in texts)


def test_a_pause_costs_no_program_and_only_a_call_that_waits_mentions_it(rig, tls, scenario):
    daemon, agents = on_both_links(rig, tls)
    idle, paused, waiting, resting, late = (
        [start_stream(scenario, daemon, agent, "allocate decode") for agent in agents]
        for _ in range(5)
    )
    woken, began = list(map(wake_ups, idle)), time.monotonic()
    for stream in paused:
        stream.signal_guest(signal.SIGSTOP)
        stream.go_on()
    for stream in waiting + resting + late:
        stream.signal_host(signal.SIGSTOP)
    for stream in waiting:
        stream.go_on()
    lines = [stream.await_line() for stream in waiting]
    for stream in late:
        stream.go_on()
    lines += [stream.await_line() for stream in late]
    assert all(line.startswith("vgpu: the GPU's host has stopped answering") for line in lines)

    time.sleep(max(0, began + NOTABLE_SECONDS - time.monotonic()))
    for stream, before in zip(idle, woken, strict=True):
        assert wake_ups(stream) - before <= 6 * (time.monotonic() - began)
    for stream in waiting + resting + late:
        stream.signal_host(signal.SIGCONT)
    for stream in paused:
        stream.signal_guest(signal.SIGCONT)
    for stream in idle + paused + waiting + late + resting:
        assert stream.program.finish() == ([OK] * 3, [])
    assert "dropped" not in daemon.output()


def test_running_programs_follow_the_setting_and_both_ends_name_it(rig, tls, scenario):
    daemon, agents = on_both_links(rig, tls)
    assert rig.shown("tls")["silence"] == rig.shown("default")["silence"] == 600
    paused, abandoned = (
        [start_stream(scenario, daemon, agent, "allocate pause allocate") for agent in agents]
        for _ in range(2)
    )
    for name in ("tls", "bare"):
        rig.tenant("set", name, "--silence", "1.5s")
    assert "silence 1.5s" in rig.tenant("list")
    # The reply comes behind the new limit.
    for stream in paused + abandoned:
        stream.go_on()
        assert stream.program.next_results(2) == [OK, OK]

    for stream in paused:
        stream.signal_guest(signal.SIGSTOP)
    for stream in abandoned:
        stream.signal_host(signal.SIGSTOP)
    wait_until(lambda: not {stream.worker for stream in paused} & set(workers(daemon)))
    for stream in paused:
        stream.signal_guest(signal.SIGCONT)
    for silent, streams in ("host", abandoned), ("guest", paused):
        cause = f"the {silent} was silent for over 1.5s, the limit that {SETTING} changes"
        for name, stream in zip(("tls", "bare"), streams, strict=True):
            results, (line,) = stream.program.finish()
            assert results == [OK, LOST] and "lost the GPU" in line and cause in line
            if silent == "host":
                stream.signal_host(signal.SIGCONT)
            daemon.wait_for(f"tenant {name}: dropped .*{cause}", 10)
    wait_until(lambda: not daemon.children())


def test_a_new_boot_ends_its_machines_old_programs_and_no_others(rig, tls, scenario):
    way = rig.add("vm", tls)
    daemon = rig.daemon()

    def boot(machine):
        ids = {
            "/etc/machine-id": machine * 32,
            "/proc/sys/kernel/random/boot_id": str(uuid.uuid4()),
        }
        return start_agent(rig, daemon, way, f"{next(rig.numbers)}", with_files(rig, ids))

    gone, paused, cloned = (start_stream(scenario, daemon, boot(m), "decode") for m in "abc")
    gone.signal_guest(signal.SIGSTOP)
    paused.signal_guest(signal.SIGSTOP)
    boot("c")
    boot("a")
    wait_until(lambda: gone.worker not in workers(daemon), 10)
    assert daemon.output().count("tenant vm: dropped a program from 127.0.0.1") == 1
    assert "its machine has restarted" in daemon.output()

    # The machine id has proved to be a clone's, so it says nothing of a later silence.
    cloned.signal_guest(signal.SIGSTOP)
    boot("c")
    time.sleep(NOTABLE_SECONDS - 1)
    for stream in paused, cloned:
        stream.signal_guest(signal.SIGCONT)
        assert stream.program.finish() == ([OK, OK], [])


def give_up_quickly():
    """In this namespace, TCP alone would end a connection after 0.6 s without an answer."""
    Path("/proc/sys/net/ipv4/tcp_retries2").write_text("1")


def test_tcp_does_not_give_up_on_a_network_that_drops_packets(rig, scenario):
    way = rig.add("vm", "tls://0.0.0.0:7443") | {"server": f"tls://{HOST}:7443"}
    with two_machines(lambda: give_up_quickly() or rig.daemon()) as daemon:
        give_up_quickly()
        stream = start_stream(scenario, daemon, start_agent(rig, daemon, way, "vm"), "decode")
        configure(f"neighbour replace {HOST} lladdr 02:00:00:00:00:01 dev guest")
        stream.go_on()
        time.sleep(1.1)
        configure(f"neighbour delete {HOST} dev guest")
        assert stream.program.finish()[0] == [OK, OK]


def test_an_agent_waits_for_a_busy_host_and_calls_again_if_it_hangs_up(rig, scenario):
    daemon = rig.daemon()
    middle = rig.folder / "middle"
    middle.symlink_to("default.sock")
    _, address = start_agent(rig, daemon, {"server": f"unix:{middle}"}, "vm")

    def hang_up(listener):
        with listener.accept()[0]:
            # Longer than it waits for a host that does not even take the connection.
            time.sleep(1.6)
            middle.unlink()
            middle.symlink_to("default.sock")

    middle.unlink()
    with socket.create_server(str(middle), family=socket.AF_UNIX) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=hang_up, args=[listener])
        thread.start()
        assert scenario(address, "prepare decode").finish() == ([OK, OK], [])
        thread.join()
