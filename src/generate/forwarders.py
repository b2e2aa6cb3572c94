"""Writes the guest's side of a described library: forward_NAME, for each function it covers."""

import re
from collections.abc import Iterator
from dataclasses import replace

from description import Call, Description
from prototypes import Kind, Prototype
from roles import Argument, DescriptionError, names_in


def to_word(argument: Argument) -> str:
    is_real = argument.parameter.kind == Kind.REAL
    return f"word_of_real({argument.name})" if is_real else f"(uint64_t){argument.name}"


def conditions(library: Description, call: Call, key: str) -> Iterator[str]:
    """The library's rules for each value, by its name or its type, and then the call's own."""
    rules = library.table.get(key, {}) if call.kind == "queued" else {}
    for each in call.having("value"):
        if rule := rules.get(each.name, rules.get(each.parameter.type.removeprefix("const "))):
            yield re.sub(r"\b_\b", each.name, rule)
    if rule := call.options.get(key):
        inputs = [e.name for e in call.having("in", "inout") if not e.is_optional]
        yield " && ".join([*(name for name in inputs if name in names_in(rule)), f"({rule})"])


def request(library: Description, call: Call) -> str:
    return f"&{library.name}_description, DESCRIBED_{call.name}, words_"


def forwarder(library: Description, call: Call) -> Iterator[str]:
    def joined(key: str, operator: str) -> str:
        return operator.join(f"({each})" for each in conditions(library, call, key))

    if supported := joined("supported", " && "):
        yield f"    if (!({supported}))\n        return {library.statuses['unsupported']};"
    yield f"    uint64_t words_[] = {{{', '.join(map(to_word, call.arguments))}}};"
    yield f"    return extension()->forward(&(struct forwarded){{{request(library, call)},"
    yield f"        .is_valid = {joined('valid', ' && ') or 'true'},"
    yield f"        .is_plain = {joined('plain', ' && ') or 'true'},"
    yield f"        .is_empty = {joined('empty', ' || ') or 'false'}}});"


def getter(library: Description, setting: Call, prototype: Prototype) -> Iterator[str]:
    handle, *outputs = prototype.parameters
    if [each.target and each.target.type for each in outputs] != [
        each.parameter.type for each in setting.arguments[1:]
    ]:
        raise DescriptionError(f"{prototype.name} does not give back what {setting.name} takes")
    yield f"    uint64_t words_[{len(setting.arguments)}] = {{(uint64_t){handle.name}}};"
    yield "    int32_t status_ = extension()->recall(&(struct forwarded){"
    yield f"        {request(library, setting)},"
    yield f"        .is_valid = {' && '.join(each.name for each in outputs)}}});"
    for index, (output, given) in enumerate(zip(outputs, setting.arguments[1:], strict=True), 1):
        word = f"words_[{index}]"
        value = f"real_of_word({word})" if given.parameter.kind == Kind.REAL else word
        yield f"    if (!status_)\n        *{output.name} = ({given.parameter.type}){value};"
    yield "    return status_;"


def forwarders(library: Description) -> dict[str, tuple[Prototype, list[str]]]:
    """By the name of the function that each stands for: its prototype and its body."""
    bodies = {call.name: list(forwarder(library, call)) for call in library.calls}
    for call in library.calls:
        if name := call.options.get("getter"):
            bodies[name] = list(getter(library, call, library.headers.prototype(name)))
    for key in ("name", "text"):
        if name := library.statuses.get(key):
            status = library.headers.prototype(name).parameters[0].name
            bodies[name] = [f"    return status_{key}({status});"]
    return {
        name: (replace(library.headers.prototype(name), name=f"forward_{name}"), body)
        for name, body in bodies.items()
    }
