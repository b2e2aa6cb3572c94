"""Reads function prototypes and enumerations out of preprocessed C."""

import re
from dataclasses import dataclass

ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")
STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
BRACES = re.compile(r"\{[^{}]*\}")
PROTOTYPE = re.compile(r"(?:extern )?([\w\s*]+?[\s*])(\w+) ?\((.*)\)")
PARAMETER = re.compile(r"(.*[\s*])(\w+) ?((?:\[\w*\])*)")


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    array: str = ""

    def __str__(self) -> str:
        return f"{self.type} {self.name}{self.array}"


@dataclass(frozen=True)
class Prototype:
    result: str
    name: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return f"{self.result} {self.name}({', '.join(map(str, self.parameters)) or 'void'})"


def parse_parameter(text: str, index: int) -> Parameter:
    match = PARAMETER.fullmatch(text.strip())
    if not match:
        return Parameter(text.strip(), f"argument{index}")
    return Parameter(match[1].strip(), match[2], match[3])


def declarations(source: str) -> list[str]:
    text = ATTRIBUTE.sub("", STRING.sub("", re.sub(r"^\s*#.*", "", source, flags=re.MULTILINE)))
    while BRACES.search(text):
        text = BRACES.sub(";", text)
    return [" ".join(part.split()) for part in text.split(";")]


def read_prototypes(source: str, names: str) -> dict[str, Prototype]:
    """Those of external functions whose names match the pattern."""
    found = {}
    for declaration in declarations(source):
        match = PROTOTYPE.fullmatch(declaration)
        if not match or not re.match(names, match[2]) or re.search("static|typedef", match[1]):
            continue
        parts = [] if match[3].strip() in ("", "void") else match[3].split(",")
        parameters = tuple(parse_parameter(part, index) for index, part in enumerate(parts))
        found[match[2]] = Prototype(match[1].strip(), match[2], parameters)
    return found


def read_enumeration(source: str, member: str) -> dict[int, str]:
    """The first name of each value in the enumeration that has this member."""
    body = next(body for body in BRACES.findall(source) if re.search(rf"\b{member}\s*=", body))
    names: dict[int, str] = {}
    for name, value in re.findall(r"(\w+)\s*=\s*(0x[0-9a-fA-F]+|\d+)", ATTRIBUTE.sub("", body)):
        names.setdefault(int(value, 0), name)
    return names
