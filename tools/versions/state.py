"""Makes a state folder with every kind of setting in it, and notes what vgpu says of it."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from tools import vgpu
from tools.project import ROOT

# Nothing listens here: a test gives the tenant another address before it starts vgpud.
ADDRESS = "tls://127.0.0.1:7443"
TENANTS = {
    "vm": f"--listen {ADDRESS} --memory 1G --weight 3 --gpus 0",
    "limited": "--ceiling 50 --call-rate 1000 --processes 5 "
    "--kernel-time 1.5s --faults 2 --pool all",
    "shut-out": "",
    "removed": "",
}


def newest_format() -> int:
    store = (ROOT / "src/host/tenants/database.c").read_text()
    return int(re.findall(r"#define FORMAT (\d+)", store)[0])


def describe(state: Path) -> dict[str, Any]:
    return {
        "list": json.loads(vgpu.tenant(state, "list", "--json")),
        "key": vgpu.tenant(state, "key", "vm"),
    }


def record(made: Path) -> None:
    state = made / "state"
    for name, options in TENANTS.items():
        # The default for host memory depends on the machine.
        vgpu.tenant(state, "add", name, "--host-memory", "2G", *options.split())
    vgpu.tenant(state, "quarantine", "shut-out", "--reason", 'it "broke" things')
    vgpu.tenant(state, "remove", "removed")
    (made / "expected.json").write_text(json.dumps(describe(state), indent=1) + "\n")


def restore(fixture: Path, state: Path) -> None:
    """Git keeps no modes."""
    shutil.copytree(fixture / "state", state)
    for path in state, *state.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
