"""Reads function prototypes and enumerations out of C headers, with a C parser."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from pycparser import CParser, c_ast  # type: ignore[import-untyped]

SOURCE_ROOT = Path(__file__).resolve().parent.parent
# The parser knows standard C only.
WITHOUT_EXTENSIONS = (
    "-std=c11",
    "-D__attribute__(x)=",
    "-D__asm__(x)=",
    "-D__extension__=",
    "-D__restrict=",
    "-D__restrict__=",
    "-D__inline=inline",
    "-D__inline__=inline",
    "-D__builtin_va_list=void *",
    "-D__builtin_offsetof=offsetof",
    "-D_Float128=long double",
    "-w",
)


class Kind(Enum):
    """What a type is, behind its typedefs."""

    VOID = auto()
    INTEGER = auto()
    ENUMERATION = auto()
    REAL = auto()
    POINTER = auto()
    STRUCTURE = auto()


@dataclass(frozen=True)
class Target:
    """What a pointer points to."""

    type: str
    is_void: bool
    is_const: bool
    hides_pointers: bool  # or may, as an incomplete type does
    layout: str


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    array: str = ""
    kind: Kind = Kind.POINTER
    target: Target | None = None
    first_member: str | None = None  # of an enumeration

    def __str__(self) -> str:
        return f"{self.type} {self.name}{self.array}"

    @property
    def passed_as(self) -> str:
        return f"{self.type} *" if self.array else self.type


@dataclass(frozen=True)
class Prototype:
    result: str
    name: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return f"{self.result} {self.name}({', '.join(map(str, self.parameters)) or 'void'})"


def spell(node: Any) -> str:
    if isinstance(node, c_ast.PtrDecl):
        return " ".join([spell(node.type), "*", *node.quals])
    if isinstance(node, c_ast.TypeDecl):
        return " ".join([*node.quals, spell(node.type)])
    if isinstance(node, c_ast.IdentifierType):
        return " ".join(node.names)
    if isinstance(node, c_ast.ArrayDecl):
        return f"__typeof__({spell(node.type)}{dimension(node)})"
    if isinstance(node, c_ast.FuncDecl):
        listed = ", ".join(spell(each.type) for each in node.args.params) if node.args else ""
        return f"__typeof__({spell(node.type)}({listed}))"
    return f"{type(node).__name__.lower()} {node.name}"


def dimension(array: Any) -> str:
    return f"[{getattr(array.dim, 'value', None) or getattr(array.dim, 'name', '')}]"


def descendants(node: Any) -> Iterator[Any]:
    for child in node:
        yield child
        yield from descendants(child)


class Headers:
    """All that some lines of C declare."""

    def __init__(self, text: str, compiler: str, folders: Sequence[Path]) -> None:
        paths = [*(f"-isystem{folder}" for folder in folders), f"-I{SOURCE_ROOT}"]
        command = [compiler, "-E", *WITHOUT_EXTENSIONS, *paths, "-x", "c", "-"]
        tree = CParser().parse(subprocess.check_output(command, input=text, text=True))
        declared = [node for node in tree.ext if isinstance(node, c_ast.Decl | c_ast.Typedef)]
        self._typedefs = {n.name: n.type for n in declared if isinstance(n, c_ast.Typedef)}
        inner = [each for node in declared for each in descendants(node)]
        records = (n for n in inner if isinstance(n, c_ast.Struct | c_ast.Union))
        self._members = {n.name: n.decls for n in records if n.name and n.decls}
        self._enumerations = [n.enumerators for n in inner if isinstance(n, c_ast.EnumeratorList)]
        self._functions = {
            node.name: node.type
            for node in declared
            if isinstance(node, c_ast.Decl)
            and isinstance(node.type, c_ast.FuncDecl)
            and "static" not in node.storage
        }

    def prototypes(self, names: str = "") -> dict[str, Prototype]:
        """Those of external functions whose names match the pattern."""
        return {name: self.prototype(name) for name in self._functions if re.match(names, name)}

    def declares(self, function: str) -> bool:
        return function in self._functions

    def prototype(self, name: str) -> Prototype:
        function = self._functions[name]
        declared = function.args.params if function.args else ()
        listed = [node for node in declared if spell(node.type) != "void"]
        parameters = tuple(self._parameter(node, index) for index, node in enumerate(listed))
        return Prototype(spell(function.type), name, parameters)

    def enumeration(self, member: str) -> dict[int, str]:
        """The first name of each value in the enumeration that has this member."""
        members = next(each for each in self._enumerations if member in (m.name for m in each))
        names: dict[int, str] = {}
        for each in members:
            if isinstance(each.value, c_ast.Constant):
                names.setdefault(int(each.value.value, 0), each.name)
        return names

    def _parameter(self, node: Any, index: int) -> Parameter:
        is_array = isinstance(node.type, c_ast.ArrayDecl)
        real, _ = self._resolve(node.type)
        kind = self._kind(real)
        return Parameter(
            spell(node.type.type if is_array else node.type),
            node.name or f"argument{index}",
            dimension(node.type) if is_array else "",
            kind,
            self._target(real.type) if kind == Kind.POINTER else None,
            real.values.enumerators[0].name if kind == Kind.ENUMERATION and real.values else None,
        )

    def _resolve(self, node: Any) -> tuple[Any, bool]:
        """The type behind any typedefs, and whether it is const."""
        is_const = "const" in getattr(node, "quals", ())
        if isinstance(node, c_ast.TypeDecl):
            node = node.type
        if isinstance(node, c_ast.IdentifierType) and node.names[0] in self._typedefs:
            node, was_const = self._resolve(self._typedefs[node.names[0]])
            is_const |= was_const
        return node, is_const

    @staticmethod
    def _kind(real: Any) -> Kind:
        if isinstance(real, c_ast.PtrDecl | c_ast.ArrayDecl | c_ast.FuncDecl):
            return Kind.POINTER
        if isinstance(real, c_ast.Struct | c_ast.Union):
            return Kind.STRUCTURE
        if isinstance(real, c_ast.Enum):
            return Kind.ENUMERATION
        if {"float", "double"} & set(real.names):
            return Kind.REAL
        return Kind.VOID if real.names == ["void"] else Kind.INTEGER

    def _target(self, node: Any) -> Target:
        real, is_const = self._resolve(node)
        layout = self._layout(node)
        return Target(spell(node), self._kind(real) == Kind.VOID, is_const, "*" in layout, layout)

    def _layout(self, node: Any) -> str:
        """Every member of a type, with a star for whatever is or may be a pointer."""
        real, _ = self._resolve(node)
        if isinstance(real, c_ast.ArrayDecl):
            return self._layout(real.type) + dimension(real)
        if self._kind(real) != Kind.STRUCTURE:
            return "*" if self._kind(real) == Kind.POINTER else spell(real)
        members = real.decls or self._members.get(real.name)
        listed = (f"{self._layout(member.type)} {member.name}" for member in members or ())
        return f"{{{'; '.join(listed) or '*'}}}"
