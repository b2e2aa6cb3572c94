"""The distribution's promtool. It is unpacked into the cache, as its package starts a server."""

from pathlib import Path

from tools.unpacked import unpacked


def find_promtool() -> Path:
    # Newer releases give it a package of its own.
    return unpacked("promtool", "prometheus") / "usr/bin/promtool"
