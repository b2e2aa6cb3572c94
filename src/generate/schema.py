"""Reads the protocol's schema."""

import re
from dataclasses import dataclass

# Each type's C spelling and its size on the wire.
SCALARS = {
    "u8": ("uint8_t", 1),
    "u32": ("uint32_t", 4),
    "i32": ("int32_t", 4),
    "u64": ("uint64_t", 8),
    "f32": ("float", 4),
    "text": ("char", 1),
    "rows": ("struct rows", 32),
    "bytes": ("struct bytes", 4),
}

MESSAGE = re.compile(r"(\d+) (queued|blocking|notice|urgent) (\w+)\(([^)]*)\)(?: -> \(([^)]*)\))?")
FIELD = re.compile(r"(new )?(\w+)(?:\[(\d+)\])? (\w+)")


class SchemaError(Exception):
    """The schema breaks one of its own rules."""


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    count: int | None
    is_handle: bool
    is_new: bool

    @property
    def c_type(self) -> str:
        return SCALARS["u32" if self.is_handle else self.type][0]

    @property
    def wire_size(self) -> int:
        return SCALARS["u32" if self.is_handle else self.type][1] * (self.count or 1)


@dataclass(frozen=True)
class Message:
    number: int
    kind: str
    name: str
    request: list[Field]
    reply: list[Field]


@dataclass(frozen=True)
class Schema:
    handles: list[str]
    guest_handles: list[str]
    messages: list[Message]


def parse_field(text: str, handles: list[str]) -> Field:
    match = FIELD.fullmatch(text.strip())
    if not match:
        raise SchemaError(f'cannot read the field "{text.strip()}"; write TYPE NAME')
    new, kind, count, name = match.groups()
    is_handle = kind in handles
    if not is_handle and (new or kind not in SCALARS):
        raise SchemaError(f'"{name}" has the unknown type "{new or ""}{kind}"')
    if (kind == "text" and not count) or (count and (is_handle or kind == "bytes")):
        raise SchemaError(f'"{name}": text needs a length; handles and bytes take none')
    return Field(name, kind, int(count) if count else None, is_handle, bool(new))


def parse_fields(text: str | None, handles: list[str]) -> list[Field]:
    fields = [parse_field(part, handles) for part in text.split(",")] if text else []
    if any(field.type == "bytes" for field in fields[:-1]):
        raise SchemaError(f'bytes must come last in "{text}"')
    return fields


def parse_message(text: str, handles: list[str]) -> Message:
    match = MESSAGE.fullmatch(text)
    if not match:
        raise SchemaError(f'cannot read "{text}"')
    number, kind, name, request, reply = match.groups()
    if reply and kind != "blocking":
        raise SchemaError(f"{name} has a reply, so it must be blocking")
    fields = parse_fields(request, handles), parse_fields(reply, handles)
    return Message(int(number), kind, name, *fields)


def parse(text: str) -> Schema:
    """An entry starts in the first column, and indented lines continue it."""
    entries = re.split(r"\n(?=\S)", re.sub(r"#.*", "", text).strip())
    handles, guest_handles = (entry.split()[1:] for entry in entries[:2])
    messages = [parse_message(" ".join(entry.split()), handles) for entry in entries[2:]]
    numbers = [0] + [message.number for message in messages]
    for number in numbers:
        if numbers.count(number) > 1:
            raise SchemaError(f"the number {number} is taken; 0 is for replies")
    return Schema(handles, guest_handles, messages)
