"""Reads a library's description from its folder in src/api, and checks it against the headers."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli
from prototypes import Headers, Prototype
from roles import SCALAR_ROLES, Argument, DescriptionError, assign, check_sizes

Table = dict[str, Any]

LIBRARY_KEYS = {
    *("title", "version", "headers", "functions", "sonames", "host_sonames", "variables"),
    *("is_expected", "absent_parts", "statuses", "objects", "roles", "plain", "empty", "calls"),
    *("packages", "loads", "parts"),
}
OBJECT_KEYS = {"destroy", "device_scalars", "ordered", "capturable", "also"}
KEYS_BY_KIND = {
    "queued": {"plain", "empty"},
    "job": {"cached", "contextless"},
    "setting": {"getter", "clears", "initial", "plain"},
    "destroy": set(),
}
CALL_KEYS = {"kind", "roles", "valid", "supported", "uses", "may_use", "carries", "examples"}
STATUSES = (
    "invalid",
    "unsupported",
    "out_of_memory",
    "bad_handle",
    "not_started",
    "failed",
    "uncapturable",
)


@dataclass(frozen=True)
class Call:
    prototype: Prototype
    kind: str
    arguments: tuple[Argument, ...]
    object: str | None  # the type of the one that it makes or names
    uses: tuple[str, ...]  # the host's functions
    may_use: tuple[str, ...]  # more, which an older library lacks: the handler looks for NULL
    is_own: bool  # a handler in the worker, and no function of NVIDIA's
    options: Table

    @property
    def name(self) -> str:
        return self.prototype.name

    @property
    def second(self) -> str | None:
        return next((e.parameter.type.removeprefix("const ") for e in self.having("second")), None)

    def having(self, *roles: str) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in roles]


def expand(pattern: str) -> list[str]:
    """As a shell expands braces."""
    match = re.search(r"\{([^{}]*)\}", pattern)
    if not match:
        return [pattern]
    before, after = pattern[: match.start()], pattern[match.end() :]
    names = (name for part in match[1].split(",") for name in expand(before + part + after))
    return list(dict.fromkeys(names))


def names_under(options: Table, key: str) -> tuple[str, ...]:
    return tuple(name for pattern in options.get(key, []) for name in expand(pattern))


def check_keys(table: Table, known: set[str], what: str) -> None:
    for key in sorted(table.keys() - known):
        raise DescriptionError(f'{what} takes no "{key}". It takes: {", ".join(sorted(known))}.')


def read_tables(folder: Path) -> Table:
    library = tomli.loads((folder / "library.toml").read_text())
    for path in sorted(set(folder.glob("*.toml")) - {folder / "library.toml"}):
        more = tomli.loads(path.read_text())
        check_keys(more, {"calls"}, path.name)
        for pattern in sorted(more["calls"].keys() & library.setdefault("calls", {}).keys()):
            raise DescriptionError(f"{pattern} is described twice")
        library["calls"] |= more["calls"]
    check_keys(library, LIBRARY_KEYS, "library.toml")
    return library


class Description:
    def __init__(self, folder: Path, compiler: str, include: Sequence[Path]) -> None:
        self.name = folder.name
        self.table = read_tables(folder)
        self.objects: dict[str, Table] = self.table.get("objects", {})
        self.statuses: dict[str, str] = self.table["statuses"]
        check_keys(self.statuses, {"type", "success", "name", "text", *STATUSES}, "[statuses]")
        self.includes = "\n".join(f'#include "{header}"' for header in self.table["headers"])
        self.headers = Headers(self.includes, compiler, include)

        calls: dict[str, Call] = {}
        for call in self._read_calls():
            if calls.setdefault(call.name, call) is not call:
                raise DescriptionError(f"{call.name} is described twice")
        # An object's settings lie together, in the order in which the worker applies them.
        self.calls = sorted(
            calls.values(), key=lambda c: (1, c.object) if c.kind == "setting" else (0, c.name)
        )
        self.numbers = {call.name: number for number, call in enumerate(self.calls)}
        self.functions = sorted({f for call in self.calls for f in call.uses + call.may_use})
        for call in self.calls:
            self._check_among_others(call)

    def settings_of(self, object_type: str | None) -> list[Call]:
        return [c for c in self.calls if c.kind == "setting" and c.object == object_type]

    def setting_number(self, object_type: str | None, name: str) -> int:
        names = [call.name for call in self.settings_of(object_type)]
        if name not in names:
            raise DescriptionError(f"{name} is no setting of {object_type}")
        return names.index(name)

    def digest(self) -> int:
        """Of all that gives a message its meaning. What only the guest decides is left out."""
        facts: list[object] = [sorted((k, sorted(v.items())) for k, v in self.objects.items())]
        for call in self.calls:
            facts += [call.name, call.kind, call.uses, call.may_use, call.options.get("clears")]
            for each in call.arguments:
                target = each.parameter.target
                layout = target.layout if target and (each.is_read or each.is_written) else ""
                facts += [each.parameter.type, each.role, each.expressions, layout]
        return int.from_bytes(hashlib.sha256(repr(facts).encode()).digest()[:8], "little")

    def _read_calls(self) -> Iterator[Call]:
        for name, facts in self.objects.items():
            check_keys(facts, OBJECT_KEYS, name)
            yield self._read_call(facts["destroy"], {"kind": "destroy"})
        for pattern, options in self.table.get("calls", {}).items():
            calls = [self._read_call(name, options) for name in expand(pattern)]
            pointers = {each.name for c in calls for each in c.arguments if each.role != "value"}
            for name in sorted(options.get("roles", {}).keys() - pointers):
                raise DescriptionError(f'{pattern} has no pointer named "{name}"')
            yield from calls

    def _read_call(self, name: str, options: Table) -> Call:
        try:
            return self._build_call(name, options)
        except DescriptionError as error:
            raise DescriptionError(f"{name}: {error}") from None

    def _build_call(self, name: str, options: Table) -> Call:
        kind = options.get("kind", "queued")
        if kind not in KEYS_BY_KIND:
            raise DescriptionError(f'"{kind}" is no kind. Use queued, job or setting.')
        check_keys(options, CALL_KEYS | KEYS_BY_KIND[kind], f"a {kind} call")
        is_own = not re.match(self.table["functions"], name)
        uses = names_under(options, "uses")
        may_use = names_under(options, "may_use") + names_under(options, "carries")
        for function in [name, *uses, *may_use]:
            if not self.headers.declares(function):
                raise DescriptionError(f"the headers declare no {function}")
        prototype = self.headers.prototype(name)
        if prototype.result != self.statuses["type"]:
            raise DescriptionError(f"it must return {self.statuses['type']}")
        roles = self.table.get("roles", {}) | options.get("roles", {})
        arguments = tuple(
            assign(each, roles.get(each.name), set(self.objects)) for each in prototype.parameters
        )
        check_sizes(arguments)
        uses += () if is_own else (name,)
        return Call(
            prototype, kind, arguments, self._object_of(arguments), uses, may_use, is_own, options
        )

    def _object_of(self, arguments: tuple[Argument, ...]) -> str | None:
        types = [each.parameter.type for each in arguments if each.role == "object"]
        types += [
            e.parameter.target.type for e in arguments if e.role == "new" and e.parameter.target
        ]
        if len(types) > 1:
            raise DescriptionError('a call has one object. Another needs the role "second".')
        found = types[0].removeprefix("const ") if types else None
        if found and found not in self.objects:
            raise DescriptionError(f"{found} is not among the [objects]")
        return found

    def _check_among_others(self, call: Call) -> None:
        facts = self.objects[call.object] if call.object else {}
        settings = self.settings_of(call.object)
        is_queued, is_job = call.kind == "queued", call.kind == "job"
        has_stream = any(each.having("stream") for each in [call, *settings])
        scalars, results = call.having(*SCALAR_ROLES), call.having("result")
        rules = {
            "only a job can do without an object": is_job or call.having("object"),
            "a second object needs a first, of another type, and there is no third": (
                not call.second
                or (call.object not in (None, call.second) and len(call.having("second")) == 1)
            ),
            "only a job can make an object": is_job or not call.having("new"),
            "a job has no stream": not (is_job and call.having("stream")),
            "a job cannot keep its place among an ordered object's calls": not (
                is_job and facts.get("ordered") and call.having("object")
            ),
            "what makes an object, names two or uses the device cannot be cached": not (
                call.options.get("cached") and call.having("new", "second", "device")
            ),
            "what has no context has no object and no device memory, and is not cached": not (
                call.options.get("contextless")
                and (call.object or call.having("device") or call.options.get("cached"))
            ),
            "a queued call needs a stream, as a parameter or a setting": not is_queued
            or has_stream,
            "scalars need a queued call of an object with device_scalars": not scalars
            or (is_queued and "device_scalars" in facts),
            "a result must be its call's only scalar": not results or len(scalars) == 1,
            "a setting takes its object, and then values, a stream or device memory": (
                call.kind != "setting"
                or call.having("value", "stream", "device") == list(call.arguments[1:])
            ),
            "an object with settings cannot be stood in for": not (settings and "also" in facts),
        }
        for rule, holds in rules.items():
            if not holds:
                raise DescriptionError(f"{call.name}: {rule}")
