"""Writes a guest library's exported functions, one for each that NVIDIA's library has.

A source file implements the function NAME by defining one of:
    api_NAME     runs between the library's enter_api and leave
    query_NAME   the same with enter_query, for calls that need no context
    bare_NAME    runs as it is
In a described library, any other function that the description covers is forwarded.
A per-thread-stream variant shares that definition: its null stream becomes the per-thread stream,
and a function with no stream parameter gets the default stream as a last one.
Every other function reports that it is not supported. All of them are traced.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from description import Description, names_under
from forwarders import forwarders
from output import write_if_changed
from prototypes import Headers, Parameter, Prototype
from roles import STREAM_TYPES, DescriptionError
from statuses import UNKNOWN, describe
from surface import (
    PER_THREAD,
    driver_interop,
    entry_points,
    exported_by,
    names_in_headers,
    undeclared,
)

FIRST_PER_THREAD_VERSION = 7000
# Healthy programs ask for the driver's log in passing. vgpu's explanations go to stderr instead.
QUIETLY_ABSENT = ("cuLogsRegisterCallback", "cudaLogsRegisterCallback")
RUNTIME_DESCRIBERS = ("cudaGetErrorName", "cudaGetErrorString")


@dataclass(frozen=True)
class Library:
    entry_header: str
    preamble: str  # makes the headers declare every exported version of each function
    names: str
    status: str
    success: str
    unsupported: str
    describers: tuple[str, str] | None = None  # NVIDIA's functions for a status's name and text
    forwarders: dict[str, tuple[Prototype, list[str]]] = field(default_factory=dict)
    absent_parts: Sequence[str] = ()  # each starts the names of functions that share one message
    public_names: set[str] | None = None  # if some exports are only for NVIDIA's other libraries
    carried: Sequence[str] = ()  # bare functions that macros define, where no search finds them


LIBRARIES = {
    "cuda": Library(
        "guest/cuda/entry.h",
        "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>",
        "cu[A-Z]",
        "CUresult",
        "CUDA_SUCCESS",
        "CUDA_ERROR_NOT_SUPPORTED",
        RUNTIME_DESCRIBERS,
    ),
    "cudart": Library(
        "guest/cudart/entry.h",
        '#include <cuda_runtime_api.h>\n#include "guest/cudart/compiler_calls.h"',
        "(__)?cuda[A-Z]",
        "cudaError_t",
        "cudaSuccess",
        "cudaErrorNotSupported",
        RUNTIME_DESCRIBERS,
    ),
    "nvml": Library(
        "guest/nvml/entry.h",
        "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>",
        "nvml[A-Z]",
        "nvmlReturn_t",
        "NVML_SUCCESS",
        "NVML_ERROR_NOT_SUPPORTED",
    ),
}


@dataclass(frozen=True)
class Export:
    prototype: Prototype
    entry: str | None  # "api", "query", "bare" or "forward"; None if it is not implemented
    takes_default_stream: bool

    @property
    def is_per_thread(self) -> bool:
        return bool(PER_THREAD.search(self.prototype.name))

    @property
    def implementation(self) -> Prototype:
        extra = (Parameter("struct CUstream_st *", "default_stream"),)
        return Prototype(
            self.prototype.result,
            f"{self.entry}_{PER_THREAD.sub('', self.prototype.name)}",
            self.prototype.parameters + (extra if self.takes_default_stream else ()),
        )


def plan(library: Library, prototypes: dict[str, Prototype], sources: list[str]) -> list[Export]:
    # A macro after the name may give the parameters and the body.
    definition = re.compile(r"(?m)^(?:\w[\w *]*[ *])?(api|query|bare)_(\w+)(?: [A-Z_]+)?\(")
    entries = {name: entry for text in sources for entry, name in definition.findall(text)}
    for name in entries.keys() - prototypes.keys():
        sys.exit(f"{entries[name]}_{name} implements nothing that the headers declare")
    entries = dict.fromkeys(library.forwarders, "forward") | entries
    entries |= dict.fromkeys(library.carried, "bare")
    varied = {PER_THREAD.sub("", name) for name in prototypes if PER_THREAD.search(name)}
    exports = []
    for name, prototype in sorted(prototypes.items()):
        plain = PER_THREAD.sub("", name)
        has_stream = any(parameter.type in STREAM_TYPES for parameter in prototype.parameters)
        exports.append(Export(prototype, entries.get(plain), plain in varied and not has_stream))
    return exports


def arguments(export: Export) -> Iterator[str]:
    for parameter in export.prototype.parameters:
        translated = export.is_per_thread and parameter.type in STREAM_TYPES
        yield (
            f"{parameter.name} ? {parameter.name} : STREAM_PER_THREAD"
            if translated
            else (parameter.name)
        )
    if export.takes_default_stream:
        yield "STREAM_PER_THREAD" if export.is_per_thread else "STREAM_LEGACY"


def traced_arguments(export: Export) -> Iterator[str]:
    """CUDA puts outputs first, so the leading pointers to scalars are shown with their values."""
    leading = export.entry is not None
    for parameter in export.prototype.parameters:
        kind = parameter.type.replace(" ", "")
        leading = leading and bool(re.fullmatch(r"(?!const|struct|char\*|void\*$)\w+\*\*?", kind))
        shown = "OUTPUT" if leading else "TEXT" if kind == "constchar*" else "VALUE"
        yield f"TRACE_{'ARRAY' if parameter.array else shown}({parameter.name}), "


def complaint(library: Library, name: str) -> str:
    if library.public_names is not None and name not in library.public_names:
        return "report_private_call()"
    subject = next((part for part in library.absent_parts if name.startswith(part)), name)
    return f'report_unsupported("{subject}")'


def body(library: Library, export: Export) -> Iterator[str]:
    result, name = export.prototype.result, export.prototype.name
    keep = "" if result == "void" else f"{result} outcome_ = "
    if export.entry is None:
        if not name.startswith(QUIETLY_ABSENT):
            yield f"    extension()->{complaint(library, name)};"
        if result == library.status:
            refusal = (
                library.unsupported if library.forwarders else f"refuse({library.unsupported})"
            )
            yield f"    {keep}{refusal};"
        elif keep:
            yield f"    {keep}{{0}};"
        return
    call = f"{export.implementation.name}({', '.join(arguments(export))})"
    if export.entry in ("bare", "forward"):
        yield f"    {keep}{call};"
    else:
        yield f"    {keep}enter_{export.entry}();"
        yield f"    if (outcome_ == {library.success})\n        outcome_ = leave({call});"


def trace_condition(prototype: Prototype) -> str:
    """Our own libraries' look-up of the extension is no call of the program's."""
    if prototype.name != "cuGetExportTable":
        return ""
    return f"!is_extension_id({prototype.parameters[1].name}) && "


def wrapper(library: Library, export: Export) -> Iterator[str]:
    prototype = export.prototype
    status = "status_name(outcome_), !outcome_" if prototype.result == library.status else "0, 0"
    yield f'#undef {prototype.name}\n__attribute__((visibility("default"))) {prototype};'
    yield f"{prototype}\n{{"
    yield "    int cancel_type_ = cancellation_defer();"
    yield "    struct trace_span span_;"
    yield f"    bool traced_ = {trace_condition(prototype)}extension()->trace_begin(&span_);"
    yield from body(library, export)
    yield f'    if (traced_)\n        extension()->trace_end(&span_, "{prototype.name}", {status},'
    listed = "".join(traced_arguments(export))
    yield f"            (const struct trace_argument[]){{{listed}{{0}}}});"
    yield "    cancellation_restore(cancel_type_);"
    yield "}\n" if prototype.result == "void" else "    return outcome_;\n}\n"


def status_lookup(library: Library, function: str, texts: dict[int, str]) -> Iterator[str]:
    yield f"const char *{function}({library.status} status)\n{{\n    switch ((int)status) {{"
    for status, text in texts.items():
        label = "default" if status == UNKNOWN else f"case {status}"
        yield f"    {label}: return {json.dumps(text)};"
    yield "    }\n    return 0;\n}\n"


def header(library: Library, exports: list[Export]) -> Iterator[str]:
    yield "#pragma once"
    yield "/* For an unknown status, these give NULL in the driver and in NVML. */"
    yield f"const char *status_name({library.status} status);"
    yield f"const char *status_text({library.status} status);"
    written = (e for e in exports if e.entry not in (None, "forward") and not e.is_per_thread)
    yield from (f"{export.implementation};" for export in written)


def forwarders_header(library: Library) -> Iterator[str]:
    """For the sources of a described library."""
    if library.forwarders:
        yield f'#pragma once\n{library.preamble}\n#include "implemented.h"'
        yield from (f"{prototype};" for prototype, _ in library.forwarders.values())


def source(
    library: Library, exports: list[Export], names: dict[int, str], texts: dict[int, str]
) -> Iterator[str]:
    yield f'{library.preamble}\n#include "{library.entry_header}"'
    yield '#include "guest/cancellation.h"\n#include "forwarders.h"\n'
    yield from status_lookup(library, "status_name", names)
    yield from status_lookup(library, "status_text", texts)
    for prototype, lines in library.forwarders.values():
        yield from (f"{prototype}\n{{", *lines, "}\n")
    for export in exports:
        yield from wrapper(library, export)


def entry_point_table(include: Path, symbols: set[str]) -> Iterator[str]:
    yield '#include "guest/cuda/entry_points.h"\nconst struct entry_point entry_points[] = {'
    entries = sorted(entry_points(include, symbols), key=lambda e: (e.name, e.since, e.symbol))
    per_thread = {PER_THREAD.sub("", name): name for name in symbols if PER_THREAD.search(name)}
    varied = {entry.name for entry in entries if entry.symbol in per_thread}
    for entry in entries:
        since = max(entry.since, FIRST_PER_THREAD_VERSION if entry.name in varied else 0)
        variant = f"{{{since}, {per_thread.get(entry.symbol, entry.symbol)}}}"
        yield f'    {{"{entry.name}", {{{entry.since}, {entry.symbol}}}, {variant}}},'
    yield "};\nconst size_t entry_point_count = COUNT_OF(entry_points);"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--api", required=True, help="one of LIBRARIES, or a description's folder")
    parser.add_argument("--soname", required=True)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--include", type=Path, nargs="+", required=True)
    parser.add_argument("--like", type=Path, nargs="?", help="NVIDIA's library, if it is at hand")
    parser.add_argument("--texts", type=Path, nargs="?", help="another that describes its errors")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--sources", type=Path, nargs="*", required=True)
    return parser.parse_args()


def read_library(options: argparse.Namespace) -> tuple[Library, Headers]:
    if options.api in LIBRARIES:
        library = LIBRARIES[options.api]
        return library, Headers(library.preamble, options.compiler, options.include)
    described = Description(Path(options.api), options.compiler, options.include)
    statuses = described.statuses
    library = Library(
        "guest/extension.h",
        f'{described.includes}\n#include "generated/api/{described.name}/described.h"',
        described.table["functions"],
        *(statuses["type"], statuses["success"], statuses["unsupported"]),
        (statuses["name"], statuses["text"]) if "name" in statuses else None,
        forwarders(described),
        described.table.get("absent_parts", ()),
        names_in_headers(options.include[-1], described.table["functions"])
        | described.headers.prototypes(described.table["functions"]).keys(),
        [name for call in described.calls for name in names_under(call.options, "carries")],
    )
    return library, described.headers


def main() -> None:
    options = parse_arguments()
    (library, headers), is_driver = read_library(options), options.api == "cuda"
    prototypes = headers.prototypes(library.names)
    more = exported_by(options.like) if options.like else set()
    if is_driver:
        more = driver_interop(options.include[0])
    prototypes |= {each.name: each for each in undeclared(more, prototypes, library.status)}
    exports = plan(library, prototypes, [path.read_text() for path in options.sources])

    statuses = headers.enumeration(library.success)
    oracle = options.texts or options.like
    names, texts = describe(statuses, oracle, library.describers, options.compiler, is_driver)
    code = list(source(library, exports, names, texts))
    if is_driver:
        code += entry_point_table(options.include[0], set(prototypes))
    listing = [f"{'+' if export.entry else '-'}{export.prototype.name}" for export in exports]
    write_if_changed(options.output / "exports.c", code)
    write_if_changed(options.output / "implemented.h", list(header(library, exports)))
    write_if_changed(options.output / "forwarders.h", list(forwarders_header(library)))
    write_if_changed(options.output / "functions.txt", [options.soname, *listing])


if __name__ == "__main__":
    try:
        main()
    except DescriptionError as error:
        sys.exit(str(error))
