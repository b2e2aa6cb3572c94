"""The files in /etc/vgpu mean the same however they were saved, or the mistake is named."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.install.support import run
from tools import vgpu
from tools.process import background

CLEAN = "VGPU_AGENT_OPTIONS=--server unix:/no/host --listen unix:{socket}\n"
NAME, _, VALUE = CLEAN.strip().partition("=")
AGENT = (vgpu.program("vgpu"), "agent", "--settings")
SAVED_AS = {
    "clean": CLEAN,
    "no-line-end": CLEAN.strip(),
    "export": f"export {CLEAN}",
    "export-later": f"{CLEAN}export {NAME}\n",
    "byte-order-mark": f"\ufeff{CLEAN}",
    "crlf": f"# the host\r\n\r\n{NAME}={VALUE}\r\n",
    "cr": f"# the host\r{NAME}={VALUE}\r",
    "double-quotes": f'{NAME}="{VALUE}"\n',
    "single-quotes": f"  {NAME} = '{VALUE}'  \n",
    "inner-quotes": f"{NAME}=--server 'unix:/no/host' --listen \"unix:{{socket}}\"\n",
    "comment": f"{NAME}={VALUE}  # it's the host\n",
    "comment-after-quotes": f'export {NAME}="{VALUE}" # the "host"\n',
    "continued": NAME + "=" + VALUE.replace(" --", " \\\r\n  --") + "\r\n",
    "quoted-lines": NAME + '="' + VALUE.replace(" --", "\n  --") + '"\n',
    "put-out-of-use": f"#{NAME}=--server a \\\n  --key b\n; old\nOLD=--server c\n{CLEAN}",
    "set-twice": f"{NAME}=--server pci:auto\n{CLEAN}",
}


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="vgpu-") as name:
        yield Path(name)


@pytest.mark.parametrize(
    ("form", "encoding"), [*((form, "utf-8") for form in SAVED_AS), ("crlf", "utf-16")]
)
def test_the_agent_reads_a_file_however_it_was_saved(folder, form, encoding):
    (folder / "conf").write_bytes(SAVED_AS[form].format(socket=folder / "s").encode(encoding))
    with background([*AGENT, folder / "conf"], folder / "log") as agent:
        said = agent.wait_for(".*\n")[0]
    assert said == f"vgpu agent: listening on unix:{folder}/s, for unix:/no/host\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# the host\n--server unix:/a\n", 'line 2, "--server unix:/a", would have no effect'),
        (b"VGPU_AGENT_OPTIONS=--server unix:/a\n  --key k\n", "line 2"),
        (b"VGPU_OPTIONS=--server unix:/a\n", "after VGPU_AGENT_OPTIONS="),
        (b"VGPU_AGENT_OPTIONS: --server unix:/a\n", "line 1"),
        (b"[Service]\nEnvironment=VGPU_AGENT_OPTIONS=--server unix:/a\n", "line 2"),
        (b"VGPU_AGENT_OPTIONS=--settings /a\n", "cannot hold --settings"),
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
        (b"#" * 70000, "over 64 KiB"),
    ],
    ids=range(8),
)
def test_what_would_have_no_effect_is_an_error(folder, content, message):
    (folder / "conf").write_bytes(content)
    result = run(*AGENT, folder / "conf")
    assert result.returncode == 2 and message in result.stderr


def test_vgpud_takes_options_and_other_variables(folder):
    options = f"--no-state --backend software --listen unix:{folder}/a#b"
    text = f'export VGPUD_OPTIONS="{options}"\nexport VGPU_SOFTWARE_DEVICES=3 # for now\n'
    (folder / "conf").write_text(text, "utf-16")
    with background([vgpu.program("vgpud"), f"--settings={folder}/conf"], folder / "log") as daemon:
        daemon.wait_for("listening on")
        assert "GPU 2:" in run(vgpu.program("vgpu"), "smi", "--server", f"unix:{folder}/a#b").stdout


def test_without_the_file_the_units_own_value_counts(folder):
    environment = os.environ | {NAME: VALUE.format(socket=folder / "s")}
    with background([*AGENT, folder / "none"], folder / "log", environment) as agent:
        agent.wait_for("for unix:/no/host")
