"""The manual's examples work as they are written."""

import json
import re
import subprocess

import pytest

from tools.process import background
from tools.project import ROOT, build_dir
from tools.vgpu import program, tenant


def examples(page, section=""):
    """The page's shell examples, or those of one section."""
    text = (ROOT / "docs" / page).read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_a_program_runs_as_a_tenant_and_shows_in_top(tmp_path):
    *start, watch, stop = examples("operating.md", "Run a program as a tenant")
    (tmp_path / "build").symlink_to(build_dir())
    # A reader goes on watching until the program has started, however loaded the machine is.
    script = f"""cd {tmp_path}; set -e
        {"".join(start)}
        until [ -e seen ]; do {watch} done
        {stop}
        test ! -e $dir; echo finished"""
    with background(["bash", "-c", script], tmp_path / "log") as shell:
        shell.wait_for(r"(?m)^alice +1 +\S+ +1\.0G +1 +[1-9]\d*%")
        (tmp_path / "seen").touch()
        shell.wait_for("(?m)^finished$")


def follow(folder, *scripts):
    """Runs examples on a state folder that no vgpud serves, and returns what they print."""
    vgpu = f'vgpu() {{ {program("vgpu")} "$@" --state {folder}/state; }}\n'
    script = vgpu + "".join(scripts).replace("/dev/shm", str(folder))
    result = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def tenants_in(folder):
    listing = json.loads(tenant(folder / "state", "list", "--json"))
    return {each["name"]: each for each in listing["tenants"]}


def test_two_tenants_get_their_shares(tmp_path):
    follow(tmp_path, *examples("operating.md", "Share a real GPU"), *examples("scheduling.md"))
    chat, batch = map(tenants_in(tmp_path).get, ("chat", "batch"))
    assert (chat["weight"], batch["ceiling"], batch["kernel_time"]) == (3, 25, 10)


@pytest.mark.parametrize(
    ("page", "section", "field", "value"),
    [
        ("tenants.md", "GPUs", "pool", None),
        ("tenants.md", "Quarantine", "quarantine", None),
        ("quotas.md", "", "host_memory", 4 << 30),
        ("links.md", "Pauses", "silence", 3600),
    ],
)
def test_a_tenants_settings_change(tmp_path, page, section, field, value):
    follow(tmp_path, examples("tenants.md")[0], *examples(page, section))
    vm1 = tenants_in(tmp_path)["vm1"]
    assert (vm1["memory"], vm1["processes"], vm1[field]) == (8 << 30, 8, value)


def test_qemu_is_given_the_tenants_file(tmp_path):
    assert f"mem-path={tmp_path}/vgpu-vm1" in follow(tmp_path, examples("pci.md")[0])
