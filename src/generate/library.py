"""Writes a described library's tables, which both ends use, and the worker's calls into it.

described.h, tables.c   the tables of protocol/description.h
host.h, host.c          the host's functions, and a caller for each described call
examples.c              arguments for each call, for tests
"""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from description import STATUSES, Call, Description
from examples import examples_source
from output import write_if_changed
from prototypes import Kind
from roles import HOST_ROLES, SCALAR_ROLES, Argument, DescriptionError, names_in


def flag(value: object) -> str:
    return "true" if value else "false"


def from_word(argument: Argument, word: str) -> str:
    if argument.parameter.kind == Kind.REAL:
        word = f"real_of_word({word})"
    return f"({argument.parameter.passed_as}){word}"


class Shared(dict[str, int]):
    """Numbers each different text. A routine's forms for each type mostly need the same ones."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]


def span_of(argument: Argument) -> str:
    count, *size = argument.expressions or ("1",)
    if argument.role != "device":
        return f"span_of({count})"
    return f"span_with_size(AS_SPAN({count}), {size[0]})" if size else f"AS_SPAN({count})"


def measurer(call: Call, roles: Iterable[str]) -> str:
    """The body of a measure_function."""
    measured = call.having(*roles)
    used = names_in(" ".join(text for each in measured for text in each.expressions))
    lines = ["{\n    (void)words, (void)spans;"]
    for index, each in enumerate(call.arguments):
        if each.name in used:
            is_whole = each.parameter.kind in (Kind.INTEGER, Kind.ENUMERATION)
            declared = "wide" if is_whole else each.parameter.passed_as
            lines.append(f"    {declared} {each.name} = {from_word(each, f'words[{index}]')};")
    lines += [f"    spans[{call.arguments.index(e)}] = {span_of(e)};" for e in measured]
    return "\n".join([*lines, "}"])


def parameter_row(argument: Argument) -> str:
    size = "0"
    if argument.role in ("device", *HOST_ROLES, *SCALAR_ROLES):
        unsized = "0" if argument.role == "device" else "1"
        size = unsized if argument.is_void else f"sizeof *({argument.parameter.passed_as})0"
    role = "host" if argument.role in HOST_ROLES else argument.role
    flags = map(flag, (argument.is_optional, argument.is_read, argument.is_written))
    return f'    {{"{argument.name[:31]}", {size}, ROLE_{role.upper()}, {", ".join(flags)}}},'


def words_before(settings: list[Call], number: int) -> int:
    return sum(len(call.arguments) - 1 for call in settings[:number])


def call_row(
    library: Description, call: Call, first_use: int, lists: Shared, bodies: Shared
) -> str:
    def distance(member: str) -> str:
        row = f"calls[{library.numbers[call.name]}]"
        return f"offsetof(struct tables, {member}) - offsetof(struct tables, {row})"

    parameters = lists["\n".join(map(parameter_row, call.arguments))]
    members: dict[str, object] = {
        "name": f'"{call.name}"',
        "kind": f"CALL_{call.kind.upper()}",
        "is_cached": flag(call.options.get("cached")),
        "is_contextless": flag(call.options.get("contextless")),
        "parameter_count": len(call.arguments),
        "to_parameters": distance(f"parameters{parameters}"),
        "to_object": distance(f"{call.object}_kind") if call.object else 0,
        "to_second": distance(f"{call.second}_kind") if call.second else 0,
        "host_measurer": bodies[measurer(call, HOST_ROLES + SCALAR_ROLES)],
        "device_measurer": bodies[measurer(call, ["device"])],
        "first_use": first_use,
        "use_count": len(call.uses),
    }
    if call.kind == "setting":
        members["setting"] = number = library.setting_number(call.object, call.name)
        members["first_word"] = words_before(library.settings_of(call.object), number)
        members["initial"] = call.options.get("initial", 0)
        if "clears" in call.options:
            members["clears"] = 1 << library.setting_number(call.object, call.options["clears"])
    return f"    {{{', '.join(f'.{name} = {value}' for name, value in members.items())}}},"


def object_row(library: Description, name: str) -> str:
    facts, settings = library.objects[name], library.settings_of(name)
    scalars = facts.get("device_scalars")
    words = words_before(settings, len(settings))
    also = facts.get("also", [])
    if len(also) > 1:
        raise DescriptionError(f"only one other type can serve as {name}")
    members = (
        f'"{name}"',
        json.dumps("".join(also)),
        flag(facts.get("ordered")),
        flag(facts.get("capturable")),
        library.numbers[facts["destroy"]],
        library.numbers[settings[0].name] if settings else 0,
        len(settings),
        words,
        words_before(settings, library.setting_number(name, scalars)) if scalars else -1,
    )
    return f"    {{{', '.join(map(str, members))}}},"


def limits(library: Description) -> Iterator[str]:
    for name in library.objects:
        settings = library.settings_of(name)
        words = words_before(settings, len(settings))
        yield f'_Static_assert({words} <= MOST_SETTING_WORDS, "{name} has too many settings");'
    for call in library.calls:
        counts = len(call.arguments), len(call.having(*SCALAR_ROLES))
        fits = "{} <= MOST_ARGUMENTS && {} <= MOST_SCALARS".format(*counts)
        yield f'_Static_assert({fits}, "{call.name} has too many parameters");'
    yield f'_Static_assert({len(library.functions)} <= MOST_HOST_FUNCTIONS, "too many functions");'
    yield f'_Static_assert({library.statuses["success"]} == 0, "success must be 0");'
    longest = max(map(len, [*library.functions, *library.numbers, *library.objects]))
    yield f'_Static_assert({longest} < FUNCTION_NAME_SIZE, "a name is too long");'


def joined_tables(library: Description, rows: list[str], lists: Shared) -> Iterator[str]:
    """One structure, in which a call's row can say how far away its other rows are."""
    yield f"static const struct tables {{\n    struct described_call calls[{len(rows)}];"
    for text, number in lists.items():
        yield f"    struct described_parameter parameters{number}[{len(text.splitlines())}];"
    yield from (f"    struct described_object {name}_kind;" for name in library.objects)
    yield "} tables = {"
    yield from (f"    {{\n{text}\n    }}," for text in ("\n".join(rows), *lists))
    yield from (object_row(library, name) for name in library.objects)
    yield "};"


def tables(library: Description) -> Iterator[str]:
    yield f'#include "described.h"\n{library.includes}\n'
    yield from limits(library)
    lists, bodies, rows, uses = Shared(), Shared(), [], list[int]()
    for call in library.calls:
        rows.append(call_row(library, call, len(uses), lists, bodies))
        uses += map(library.functions.index, call.uses)
    yield from joined_tables(library, rows, lists)
    for body, number in bodies.items():
        yield f"static void measure{number}(const uint64_t *words, struct span *spans)\n{body}"
    measurers = ", ".join(f"measure{number}" for number in bodies.values())
    yield f"static measure_function *const measurers[] = {{{measurers}}};"
    names = ", ".join(map(json.dumps, library.functions))
    yield f"static const char functions[][FUNCTION_NAME_SIZE] = {{{names}}};"
    yield f"static const uint16_t uses[] = {{{', '.join(map(str, uses))}}};"
    yield f"const struct described_library {library.name}_description = {{"
    yield f'    "{library.name}", "{library.table["title"]}", {library.table["version"]},'
    yield f"    UINT64_C({library.digest():#x}),"
    yield f"    {{{', '.join(f'.{name} = {library.statuses[name]}' for name in STATUSES)}}},"
    yield f"    tables.calls, COUNT_OF(tables.calls), {len(library.functions)},"
    yield "    functions, uses, measurers,\n};"


def tables_header(library: Description) -> Iterator[str]:
    yield '#pragma once\n#include "protocol/description.h"'
    yield f"extern const struct described_library {library.name}_description;\nenum {{"
    yield from (f"    DESCRIBED_{call.name}," for call in library.calls)
    yield "};"


def host_header(library: Description) -> Iterator[str]:
    yield f"#pragma once\n{library.includes}"
    yield "/* One that the host's library lacks is NULL, and no call that uses it is made. */"
    yield f"extern struct {library.name}_functions {{"
    yield from (f"    __typeof__({name}) *{name};" for name in library.functions)
    yield f"}} host_{library.name};"


def host_source(library: Description) -> Iterator[str]:
    name = library.name
    yield '#include "described.h"\n#include "host.h"\n#include "host/worker/libraries/library.h"\n'
    yield f"struct {name}_functions host_{name};"
    for call in library.calls:
        listed = ", ".join(from_word(e, f"words[{i}]") for i, e in enumerate(call.arguments))
        function = call.name if call.is_own else f"host_{name}.{call.name}"
        yield f"static int32_t call_{call.name}(const uint64_t *words)"
        yield f"{{\n    (void)words;\n    return {function}({listed});\n}}"
    yield "static const char *status_name(int32_t status)\n{\n    switch (status) {"
    for value, text in library.headers.enumeration(library.statuses["success"]).items():
        yield f'    case {value}: return "{text}";'
    yield '    }\n    return "an unknown status";\n}'
    yield f"struct library {name}_library = {{\n    .description = &{name}_description,"
    yield f"    .is_expected = {flag(library.table.get('is_expected'))},"
    yield f"    .functions = &host_{name},\n    .status_name = status_name,"
    yield "    .callers = (library_caller *const[]){"
    yield from (f"        call_{call.name}," for call in library.calls)
    yield "    },\n};"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--include", type=Path, nargs="+", required=True)
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    writers = {
        "described.h": tables_header,
        "tables.c": tables,
        "host.h": host_header,
        "host.c": host_source,
        "examples.c": examples_source,
    }
    try:
        library = Description(options.folder, options.compiler, options.include)
        files = {name: list(write(library)) for name, write in writers.items()}
    except DescriptionError as error:
        sys.exit(f"{options.folder}: {error}")
    for name, lines in files.items():
        write_if_changed(options.output / name, lines)


if __name__ == "__main__":
    main()
