"""Random sequences of calls give the same bytes with each shortcut on or off, on any channel."""

import os
import re

from tests.links.rig import run
from tools import vgpu
from tools.project import build_dir

SHORTCUTS = ["queue", "local-answers", "sync-elision", "spin", "zero-copy", "lazy-load"]
# More of them: VGPU_SEEDS="FIRST COUNT".
SEEDS = os.environ.get("VGPU_SEEDS", "100 1").split()


def digests(server, disabled):
    """The program itself checks every byte against its model."""
    program = build_dir() / "tests/api/api_sequences"
    result = run(
        *vgpu.run_with(server=server), program, *SEEDS, env=os.environ | {"VGPU_DISABLE": disabled}
    )
    assert result.returncode == 0, f"without {disabled!r}: {result.stderr}"
    return tuple(re.findall(r"^observed: seed \d+ gives (\w+)$", result.stdout, re.MULTILINE))


def test_no_shortcut_or_channel_changes_a_byte(rig, tls):
    way = rig.add("vm", tls)
    rig.daemon()
    servers = {"memory": rig.local, "stream": rig.agent(way)[1]}
    found = {
        (channel, disabled): digests(server, disabled)
        for channel, server in servers.items()
        for disabled in ["", *SHORTCUTS, "all"]
    }
    assert len(set(found.values())) == 1, found
    assert len(found["memory", ""]) == int(SEEDS[1])
