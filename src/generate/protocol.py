"""Writes the protocol's codecs, the guest's calls and the worker's dispatch table.

Usage: protocol.py SCHEMA FOLDER
"""

import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from schema import Field, Message, Schema, SchemaError, parse

REPLY_HEADER_SIZE = 10


def codec(name: str, fields: list[Field], *, is_reply: bool) -> Iterator[str]:
    """A reply's bytes are copied out, since another thread reads the ring for the caller."""
    size = REPLY_HEADER_SIZE + sum(field.wire_size for field in fields)
    yield f'_Static_assert({size} <= WIRE_LARGEST_HEAD, "{name} is too long");'
    yield f"struct {name} {{"
    for field in fields:
        yield f"    {field.c_type} {field.name}{f'[{field.count}]' if field.count else ''};"
    yield "};" if fields else "    char unused;\n};"

    yield f"static inline void encode_{name}(struct writer *writer, const struct {name} *value)"
    yield "{\n    (void)writer, (void)value;"
    for field in fields:
        if field.type == "bytes":
            yield f"    write_bytes(writer, value->{field.name});"
        else:
            yield f"    write_fixed(writer, &value->{field.name}, {field.wire_size});"
    yield "}"

    yield f"static inline bool decode_{name}(struct reader *reader, void *into)"
    yield f"{{\n    struct {name} *value = into;\n    (void)value;"
    for field in fields:
        member = f"value->{field.name}"
        if field.type == "bytes" and is_reply:
            yield f"    read_bytes_into(reader, &{member});"
        elif field.type == "bytes":
            yield f"    {member} = read_bytes(reader);"
        elif field.type == "text":
            yield f"    read_text(reader, {member}, {field.wire_size});"
        else:
            yield f"    read_fixed(reader, &{member}, {field.wire_size});"
    yield "    return read_finish(reader);\n}\n"


def messages_header(schema: Schema) -> Iterator[str]:
    yield '#pragma once\n#include "protocol/terms.h"\n#include "protocol/wire.h"\n'
    yield "enum handle_type {\n    HANDLE_NONE,"
    yield from (f"    HANDLE_{name.upper()}," for name in schema.handles + schema.guest_handles)
    yield "    HANDLE_TYPE_COUNT\n};\nenum message_number {"
    yield from (f"    MESSAGE_{m.name.upper()} = {m.number}," for m in schema.messages)
    yield "};\n"
    for message in schema.messages:
        yield from codec(f"{message.name}_request", message.request, is_reply=False)
        if message.reply:
            yield from codec(f"{message.name}_reply", message.reply, is_reply=True)


def parameters(message: Message) -> str:
    request = f"const struct {message.name}_request *request"
    return f"{request}, struct {message.name}_reply *reply" if message.reply else request


def guest_call(message: Message) -> Iterator[str]:
    name = message.name

    def encode(tag: str) -> str:
        return (
            f"    struct writer writer;\n    write_header(&writer, {message.number}, {tag});\n"
            f"    encode_{name}_request(&writer, request);"
        )

    if message.kind == "queued":
        yield f"static inline CUresult remote_{name}({parameters(message)})\n{{"
        yield encode("0")
        yield "    return call_queue(&writer);\n}\n"
        return
    reply = f"decode_{name}_reply, reply" if message.reply else "NULL, NULL"
    yield f"static inline void start_{name}(struct ticket *ticket, {parameters(message)})\n{{"
    yield encode(f"ticket_issue(ticket, {reply})")
    yield "    call_start(&writer, ticket);\n}"
    yield f"static inline CUresult remote_{name}({parameters(message)})\n{{"
    yield "    struct ticket ticket;"
    yield f"    start_{name}(&ticket, request{', reply' if message.reply else ''});"
    yield "    return call_finish_unlocked(&ticket);\n}\n"


def calls(schema: Schema) -> list[Message]:
    return [message for message in schema.messages if message.kind in ("queued", "blocking")]


def remote_header(schema: Schema) -> Iterator[str]:
    yield '#pragma once\n#include "generated/messages.h"\n#include "guest/core/call.h"\n'
    for message in calls(schema):
        yield from guest_call(message)


def handlers_header(schema: Schema) -> Iterator[str]:
    yield '#pragma once\n#include "generated/messages.h"\n#include "host/worker/core/call.h"\n'
    for message in calls(schema):
        yield f"CUresult handle_{message.name}(struct call *call, {parameters(message)});"


def handle_checks(fields: list[Field]) -> Iterator[str]:
    existing = [field for field in fields if field.is_handle and not field.is_new]
    new = [field for field in fields if field.is_new]
    faults = [f"!handle_is(request.{f.name}, HANDLE_{f.type.upper()})" for f in existing]
    for index, field in enumerate(new):
        faults.append(f"!handle_prepare(request.{field.name})")
        faults += [f"request.{field.name} == request.{other.name}" for other in new[:index]]
    if faults:
        yield f"    if ({' || '.join(faults)})\n        return CUDA_ERROR_INVALID_HANDLE;"
    if existing:
        yield f"    CUresult entered = call_enter(call, request.{existing[0].name});"
        yield "    if (entered != CUDA_SUCCESS)\n        return entered;"


def dispatcher(message: Message) -> Iterator[str]:
    name = message.name
    yield f"static CUresult serve_{name}(struct call *call, struct reader *reader)\n{{"
    yield f"    struct {name}_request request = {{0}};"
    yield f"    if (!decode_{name}_request(reader, &request))"
    yield "        return CUDA_ERROR_INVALID_VALUE;"
    yield from handle_checks(message.request)
    if message.reply:
        yield f"    struct {name}_reply reply = {{0}};"
        yield f"    CUresult status = handle_{name}(call, &request, &reply);"
        yield f"    encode_{name}_reply(&call->reply, &reply);"
        yield "    return status;\n}\n"
    else:
        yield f"    return handle_{name}(call, &request);\n}}\n"


def dispatch_table(schema: Schema) -> Iterator[str]:
    yield '#include "generated/handlers.h"\n#include "host/worker/core/dispatch.h"'
    yield '#include "host/worker/core/handles.h"\n'
    for message in calls(schema):
        yield from dispatcher(message)
    yield "const struct command commands[] = {"
    for m in calls(schema):
        blocks = str(m.kind == "blocking").lower()
        leading = takewhile(lambda field: field.is_handle and not field.is_new, m.request)
        types = ", ".join(f"HANDLE_{field.type.upper()}" for field in leading) or "HANDLE_NONE"
        yield f'    [{m.number}] = {{"{m.name}", {blocks}, serve_{m.name}, {{{types}}}}},'
    yield "};\nconst size_t command_count = COUNT_OF(commands);"
    yield '_Static_assert(COUNT_OF(commands) <= MOST_COMMANDS, "use a lower number");'


def main(source: Path, folder: Path) -> None:
    try:
        schema = parse(source.read_text())
    except SchemaError as error:
        sys.exit(f"{source}: {error}")
    folder.mkdir(parents=True, exist_ok=True)
    for name, write in {
        "messages.h": messages_header,
        "remote.h": remote_header,
        "handlers.h": handlers_header,
        "commands.c": dispatch_table,
    }.items():
        lines = [f"/* Generated from {source.name}. */", *write(schema), ""]
        (folder / name).write_text("\n".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
