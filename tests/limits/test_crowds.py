"""Programs that start together, or on a starved machine, all get their GPU."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from tests.links.rig import OK, dial, wait_until, workers
from tools import vgpu


def test_two_hundred_programs_wait_for_a_server_that_is_held_up(rig, scenario):
    daemon = rig.daemon()
    daemon.popen.send_signal(signal.SIGSTOP)
    try:
        crowd = [scenario(rig.local, "init") for _ in range(200)]
        warning = crowd[0].popen.stderr.readline()
    finally:
        daemon.popen.send_signal(signal.SIGCONT)
    assert f"waiting for {rig.local}" in warning
    assert [program.finish()[0] for program in crowd] == [[OK]] * 200


def test_a_crowd_over_pci_waits_for_a_host_that_paces_its_starts(rig, scenario):
    with (rig.folder / "region").open("wb") as region:
        region.truncate(512 << 20)
    daemon = rig.daemon("--listen", f"pci:{region.name}")
    _, address = rig.agent({"server": f"pci:{region.name}"})
    for _ in range(4):
        crowd = [scenario(address, "init") for _ in range(24)]
        assert [program.finish()[0] for program in crowd] == [[OK]] * 24
        wait_until(lambda: not workers(daemon))


def test_a_server_that_is_serving_others_is_waited_for_in_silence(rig):
    rig.daemon()
    path, real = rig.folder / "busy.sock", Path(rig.local.removeprefix("unix:"))
    before = real.stat().st_mtime_ns
    with socket.socket(socket.AF_UNIX) as busy:
        busy.bind(str(path))
        busy.listen()
        command = [*vgpu.run_with(server=f"unix:{path}"), "true"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as program:
            for _ in range(26):
                path.touch()
                time.sleep(0.1)
            path.unlink()
            path.symlink_to(real)
            busy.close()
            assert (program.stderr.read(), program.wait()) == (b"", 0)
    assert real.stat().st_mtime_ns > before


def test_a_program_outlasts_a_full_backlog_and_being_dropped(rig, scenario):
    rig.daemon()
    path = rig.folder / "busy.sock"
    with socket.socket(socket.AF_UNIX) as busy:
        busy.settimeout(30)
        busy.bind(str(path))
        busy.listen(0)
        with dial(f"unix:{path}"):
            program = scenario(f"unix:{path}", "init")
            time.sleep(0.8)
            busy.accept()[0].close()
        with busy.accept()[0]:
            path.unlink()
            os.symlink(rig.local.removeprefix("unix:"), path)
            time.sleep(0.2)
    assert program.finish()[0] == [OK]
