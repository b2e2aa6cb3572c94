"""A short form of "make soak"."""

import re
import subprocess
import sys

from tools.project import ROOT


def test_thirty_tenants_outlive_each_others_deaths_and_leave_nothing_behind(tmp_path):
    options = ["--seconds", "10", "--kills", "10", "--stop-every", "1.5", "--logs", tmp_path]
    command = [sys.executable, "-m", "tools.soak", *options]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert re.search(r"\d+ killed", result.stdout) and "lost its worker" in result.stdout
    for paused in ("on unix", "on tls", "on pci", "on stream", "the host with its guests"):
        assert paused in result.stdout
