"""Each described library's version and digest, as the build has them, and those of the release."""

import json
import re

from tools.project import build_dir
from tools.versions import FIXTURES

RELEASED = FIXTURES / "released-libraries.json"


def pins() -> dict[str, str]:
    """By the library's folder, in the form of the protocol's."""
    found = {}
    for path in sorted(build_dir().glob("generated/api/*/tables.c")):
        version, digest = re.findall(r"(\d+),\s+UINT64_C\(0x(\w+)\)", path.read_text())[0]
        found[path.parent.name] = f"{version} {digest}"
    return found


def released() -> dict[str, str]:
    return dict(json.loads(RELEASED.read_text()))


def pin() -> None:
    RELEASED.write_text(json.dumps(pins(), indent=2) + "\n")
