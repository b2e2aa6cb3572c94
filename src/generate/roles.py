"""What a description says of one parameter, checked against its type."""

import re
from dataclasses import dataclass

from prototypes import Kind, Parameter

ROLE = re.compile(r"(optional )?(\w+)(?:\((.*)\))?", re.DOTALL)
HOST_ROLES = ("in", "out", "inout")
SCALAR_ROLES = ("scalar", "result")
STREAM_TYPES = ("CUstream", "cudaStream_t")
# How many expressions each takes, for a typed pointer and for a void one.
ARITY = {
    "device": ({1}, {2}),
    **dict.fromkeys(HOST_ROLES, ({1}, {1})),
    **dict.fromkeys(SCALAR_ROLES, ({0, 1}, {1})),
    "stream": ({0}, {0}),
    "new": ({0}, {0}),
    "second": ({0}, {0}),
}


class DescriptionError(Exception):
    """A description breaks a rule, or does not fit NVIDIA's headers."""


@dataclass(frozen=True)
class Argument:
    parameter: Parameter
    role: str  # one of ARITY, or "value" or "object"
    expressions: tuple[str, ...] = ()
    is_optional: bool = False

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def is_void(self) -> bool:
        return bool(self.parameter.target and self.parameter.target.is_void)

    @property
    def is_const(self) -> bool:
        return bool(self.parameter.target and self.parameter.target.is_const)

    @property
    def is_read(self) -> bool:
        return self.role in ("in", "inout", "scalar")

    @property
    def is_written(self) -> bool:
        return self.role in ("out", "inout", "result") or (
            self.role == "scalar" and not self.is_const
        )


def names_in(expression: str) -> set[str]:
    """Members of structures aside."""
    return set(re.findall(r"(?<![\w.])(?<!->)[A-Za-z_]\w*", expression))


def split_expressions(text: str) -> tuple[str, ...]:
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return tuple(" ".join(part.split()) for part in parts if part.strip())


def check_fit(argument: Argument) -> None:
    name, role, target = argument.name, argument.role, argument.parameter.target
    assert target
    if len(argument.expressions) not in ARITY[role][target.is_void]:
        wanted = "a span and an element's size" if role == "device" and target.is_void else "a size"
        raise DescriptionError(
            f'"{name}" as {role} takes {wanted if ARITY[role][1] != {0} else "no size"}'
        )
    if (role == "stream") != (argument.parameter.type in STREAM_TYPES):
        raise DescriptionError(f'"{name}" is a {argument.parameter.type}, so it cannot be {role}')
    if role in HOST_ROLES + SCALAR_ROLES and target.hides_pointers:
        raise DescriptionError(
            f'"{name}" leads to pointers, which can have no role. Keep it in the guest, and '
            "declare a call of your own that takes them as parameters."
        )
    if argument.is_written and target.is_const:
        raise DescriptionError(f'"{name}" is const, so it cannot be {role}')


def assign(parameter: Parameter, text: str | None, objects: set[str]) -> Argument:
    is_object = parameter.type.removeprefix("const ") in objects and not parameter.array
    if text in ("second", "optional second"):
        if not is_object:
            raise DescriptionError(f'"{parameter.name}" is not among the [objects]')
        return Argument(parameter, "second", (), text != "second")
    if is_object:
        return Argument(parameter, "object")
    if parameter.kind == Kind.STRUCTURE:
        raise DescriptionError(f'"{parameter.name}" is a structure, which only a pointer can pass')
    if parameter.kind != Kind.POINTER:
        return Argument(parameter, "value")
    if text is None:
        raise DescriptionError(
            f'the pointer "{parameter.name}" has no role. Add roles.{parameter.name}, as one of: '
            f"{', '.join(ARITY)}."
        )
    match = ROLE.fullmatch(text.strip())
    if not match or match[2] not in ARITY:
        raise DescriptionError(f'"{text}" is no role. Use one of: {", ".join(ARITY)}.')
    argument = Argument(parameter, match[2], split_expressions(match[3] or ""), bool(match[1]))
    check_fit(argument)
    return argument


def check_sizes(arguments: tuple[Argument, ...]) -> None:
    """The worker works each size out, so one may rest only on what it has already checked."""
    for argument in arguments:
        readable = ("value", "in", "inout") if argument.role == "device" else ("value",)
        used = names_in(" ".join(argument.expressions))
        for other in arguments:
            if other.name in used and other.role not in readable:
                raise DescriptionError(f'the size of "{argument.name}" cannot use "{other.name}"')
