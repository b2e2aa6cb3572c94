"""What the tests of installing share."""

import os
import subprocess

from tools.project import build_dir

SQUARES = build_dir() / "tests/discovery/squares-shared"
SUM_OF_SQUARES = f"{sum(n * n + 1 for n in range(32))}\n"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def snapshot(root):
    """Every entry's mode, and its bytes or its link's target."""

    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes() if path.is_file() else None

    return {str(p.relative_to(root)): (p.lstat().st_mode, content(p)) for p in root.rglob("*")}
