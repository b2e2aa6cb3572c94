"""CI is only as honest as the program that runs its parts."""

import subprocess
import sys

from tools.project import ROOT


def run(*lanes):
    command = [sys.executable, "-m", "tools.side_by_side", *lanes]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)


def test_commands_run_at_once_and_their_lines_are_labelled(tmp_path):
    result = run(
        f"a=until [ -e {tmp_path}/b ]; do sleep 0.01; done", f"b=touch {tmp_path}/b; echo x"
    )
    assert result.returncode == 0
    assert "b| x\n" in result.stdout and "a| passed" in result.stdout


def test_one_failure_fails_the_whole_and_is_named():
    result = run("good=true", "bad=kill -9 $$")
    assert result.returncode == 1
    assert "failed: bad." in result.stderr and "good| passed" in result.stdout
