"""The protocol's version and messages, and a digest of them that a release pins."""

import hashlib
import re
import sys

from tools.project import ROOT
from tools.versions import FIXTURES

SCHEMA = ROOT / "src/protocol/vgpu.schema"
RELEASED = FIXTURES / "released-protocol.txt"


def version() -> int:
    terms = (ROOT / "src/protocol/terms.h").read_text()
    return int(re.findall(r"PROTOCOL_VERSION = (\d+)", terms)[0])


def message_names() -> dict[int, str]:
    sys.path.insert(0, str(ROOT / "src/generate"))
    from schema import parse

    return {message.number: message.name for message in parse(SCHEMA.read_text()).messages}


def digest(schema: str) -> str:
    """Comments and layout do not count."""
    return hashlib.sha256(" ".join(re.sub(r"#.*", "", schema).split()).encode()).hexdigest()


def pin() -> str:
    return f"{version()} {digest(SCHEMA.read_text())}\n"


def may_follow(released: str, current: str) -> bool:
    """Both are pins."""
    return current == released or int(current.split()[0]) > int(released.split()[0])
