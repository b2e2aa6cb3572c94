"""What vgpud costs while nothing happens."""

import time
from pathlib import Path

from tests.links.rig import OK
from tools.process import free_port


def wake_ups(process):
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


def run_time(process):
    return int(Path(f"/proc/{process.popen.pid}/schedstat").read_text().split()[0]) / 1e9


def test_vgpud_sleeps_beside_idle_programs_but_to_check_its_sockets_and_store(rig, scenario):
    daemon = rig.daemon("--metrics", f"127.0.0.1:{free_port()}", "--ready-workers", "0")
    for name in ("one", "two"):
        way = rig.add(name, f"unix:{rig.folder}/{name}.sock")
        assert scenario(way["server"], "prepare decode pause").next_results(2) == [OK, OK]
    time.sleep(0.5)
    before, ran, began = wake_ups(daemon), run_time(daemon), time.monotonic()
    time.sleep(2)
    # Every 2 s and every 5 s. A timer that is always due would not sleep at all.
    assert wake_ups(daemon) - before <= 3 + (time.monotonic() - began)
    assert run_time(daemon) - ran < 0.1
