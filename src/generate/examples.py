"""Writes an example of each described call's arguments, from which the fuzzer makes its seeds."""

from collections.abc import Iterator

from description import Call, Description
from prototypes import Kind
from roles import Argument


def example(call: Call, argument: Argument) -> str:
    """A pointer's is 0, unless the description gives the address of what it should lead to."""
    given = call.options.get("examples", {}).get(argument.name)
    if argument.parameter.kind == Kind.REAL:
        return f"{{.real = {given or 1}}}"
    usual = argument.parameter.first_member or int(argument.role == "value")
    return f"{{(uint64_t)({given or usual})}}"


def examples_source(library: Description) -> Iterator[str]:
    yield f'#include "protocol/description.h"\n{library.includes}\n'
    yield f"const union example *const {library.name}_examples[] = {{"
    for call in library.calls:
        listed = ", ".join(example(call, argument) for argument in call.arguments)
        yield f"    (const union example[]){{{listed}}},"
    yield "};"
