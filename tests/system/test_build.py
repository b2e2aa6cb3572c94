"""What builds on a developer's machine builds on a fresh one."""

import subprocess

from tools.project import build_dir, cache_dir


def test_cuda_headers_come_from_the_pinned_toolkits_and_not_from_an_installed_one():
    listing = subprocess.check_output(["ninja", "-C", build_dir(), "-t", "deps"], text=True)
    names = {line.strip() for line in listing.splitlines() if line.startswith(" ")}
    included = {(build_dir() / name).resolve() for name in names}
    pinned = cache_dir().resolve()
    nvidias = {path.name for path in pinned.glob("cuda13/nvidia/cu13/include/*.h")}
    assert any(path.name == "cuda.h" and path.is_relative_to(pinned) for path in included)

    ours = (pinned, build_dir().resolve())
    outside = [path for path in included if not any(map(path.is_relative_to, ours))]
    # Other libraries use some of the same names, so only those beside a cuda.h count.
    assert [p for p in outside if p.name in nvidias and p.with_name("cuda.h").exists()] == []
