"""The wire layout of each message, in a form that is kept beside a version's recordings."""

import json
import re
import struct
import sys
from pathlib import Path
from typing import Any

from tools.project import ROOT

SCHEMA = ROOT / "src/protocol/vgpu.schema"

Layouts = dict[int, dict[str, Any]]


def newest_protocol() -> int:
    terms = (ROOT / "src/protocol/terms.h").read_text()
    return int(re.findall(r"PROTOCOL_NEWEST = (\d+)", terms)[0])


def from_schema(text: str) -> Layouts:
    sys.path.insert(0, str(ROOT / "src/generate"))
    from schema import Field, parse

    def spell(field: Field) -> list[str | int]:
        return [field.name, f"{'new ' * field.is_new}{field.type}", field.wire_size]

    return {
        message.number: {
            "name": message.name,
            "kind": message.kind,
            "since": message.since,
            "request": list(map(spell, message.request)),
            "reply": list(map(spell, message.reply)),
        }
        for message in parse(text).messages
    }


def save(layouts: Layouts, path: Path) -> None:
    lines = (f'"{number}": {json.dumps(layout)}' for number, layout in layouts.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def load(path: Path) -> Layouts:
    return {int(number): layout for number, layout in json.loads(path.read_text()).items()}


def breaches(released: Layouts, version: int, current: Layouts) -> list[str]:
    """What a guest of that version would no longer understand."""
    changed = [
        f"{layout['name']} has changed or gone"
        for number, layout in released.items()
        if current.get(number) != layout
    ]
    return changed + [
        f"{layout['name']} is new, so it must be since {version + 1} or later"
        for number, layout in current.items()
        if number not in released and layout["since"] <= version
    ]


def header(message: bytes) -> tuple[int, int]:
    """Its number, which is 0 for a reply, and its tag."""
    number, tag = struct.unpack_from("<HI", message)
    return number, tag


def split(fields: list[list[Any]], data: bytes) -> dict[str, bytes]:
    """Each field's bytes, and under "rest" any that are left over."""
    values = {}
    for name, kind, size in fields:
        value, data = data[:size], data[size:]
        if kind == "bytes":
            length = int.from_bytes(value, "little")
            value, data = data[:length], data[length:]
        values[name] = value
    return {**values, "rest": data}
