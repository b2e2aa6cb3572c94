"""Holds src/ to the table of folders in docs/architecture.md.

    python -m tools.layout [FOLDER...]     as in: python -m tools.layout host/daemon

It reads the generated headers, so build first.
"""

import argparse
import json
import os
import re
import shlex
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tools.project import ROOT, HarnessError, build_dir, run_main

TABLE = "docs/architecture.md"
HEADING = "| under `src/` |"
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)
C_SUFFIXES = {".c", ".h", ".inc"}
SOURCE_SUFFIXES = C_SUFFIXES | {".py", ".toml", ".schema"}

# For each node, the nodes that it leads to, each with the evidence for that.
Graph = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Problem:
    folder: str
    text: str

    def is_under(self, folder: str) -> bool:
        return Path(self.folder).is_relative_to(folder)


def reachable(graph: Graph, start: str) -> dict[str, str]:
    """Each node that the start leads to, with the one before it on the shortest way there."""
    previous: dict[str, str] = {}
    queue = deque([start])
    while queue:
        node = queue.popleft()
        for following in graph.get(node, ()):
            if following not in previous:
                previous[following] = node
                queue.append(following)
    return previous


def circles(graph: Graph) -> list[list[str]]:
    """The shortest circle through each node that is on one, shortest first."""
    found: dict[frozenset[str], list[str]] = {}
    for start in sorted(graph):
        previous = reachable(graph, start)
        if start in previous:
            circle = [start]
            while previous[circle[-1]] != start:
                circle.append(previous[circle[-1]])
            found.setdefault(frozenset(circle), [start, *reversed(circle[1:])])
    return sorted(found.values(), key=len)


def describe(graph: Graph, circle: list[str]) -> str:
    steps = zip(circle, circle[1:] + circle[:1], strict=True)
    return "".join(f"\n    {graph[node][following]}" for node, following in steps)


def read_table(page: Path) -> dict[str, list[str]]:
    """What each row may include, by its folder."""
    _, found, rest = page.read_text().partition(HEADING)
    if not found:
        raise HarnessError(f'{page} has no table that starts with "{HEADING}".')
    rows: dict[str, list[str]] = {}
    for line in rest.split("\n\n")[0].splitlines()[2:]:
        cells = line.strip().strip("|").split("|")
        for folder in re.findall("`(.+?)`", cells[0]):
            if folder in rows:
                raise HarnessError(f"{page} has two rows for {folder}. Merge them.")
            rows[folder] = re.findall("`(.+?)`", cells[-1])
    return rows


def read_search_paths(build: Path) -> dict[Path, set[Path]]:
    """For each folder of sources, the folders of the build in which the compiler looks."""
    listing = build / "compile_commands.json"
    if not listing.exists():
        raise HarnessError(f'{listing} does not exist. Run "make" first.')
    paths: dict[Path, set[Path]] = defaultdict(set)
    for entry in json.loads(listing.read_text()):
        words = shlex.split(entry["command"])
        named = (Path(word[2:]).resolve() for word in words if word.startswith("-I"))
        folder = Path(entry["file"]).parent.resolve()
        paths[folder] |= {each for each in named if each.is_relative_to(build)}
    return paths


class Tree:
    def __init__(self, root: Path, build: Path) -> None:
        self.src = root / "src"
        self.build = build.resolve()
        self.search_paths = read_search_paths(self.build)
        self.rows = read_table(root / TABLE)
        self.libraries = sorted(path.parent.name for path in self.src.glob("api/*/library.toml"))
        self.files = sorted(
            path
            for path in self.src.rglob("*")
            if path.is_file() and path.parent.name != "__pycache__"
        )

    def is_generated(self, path: Path) -> bool:
        return not path.is_relative_to(self.src)

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.build if self.is_generated(path) else self.src))

    def row_of(self, folder: str) -> str | None:
        path = Path(folder)
        names = [f"{folder}/"]
        if path.name in self.libraries:
            names.append(f"{path.parent}/LIB/")
        names += [f"{each}/**" for each in (path, *path.parents)]
        for each in path.parents:
            if each.name in self.libraries:
                names.append(f"{each.parent}/LIB/")
        return next((name for name in names if name in self.rows), None)

    def find(self, path: Path, quote: str, name: str) -> list[Path]:
        """The project's files that an #include means: several, if each target generates its own."""
        for folder in (path.parent, self.src, self.build) if quote == '"' else (self.src,):
            if (folder / name).is_file():
                return [Path(os.path.normpath(folder / name))]
        if quote == "<" or self.is_generated(path):
            return []
        candidates = sorted(folder / name for folder in self.search_paths[path.parent])
        if generated := [each for each in candidates if each.is_file()]:
            return generated
        raise HarnessError(f'{path} includes "{name}", which does not exist. Run "make" first.')

    def includes(self) -> dict[Path, list[Path]]:
        """For each source, and each generated header that they reach."""
        result: dict[Path, list[Path]] = {}
        pending = [path for path in self.files if path.suffix in C_SUFFIXES]
        while pending:
            path = pending.pop()
            if path not in result:
                lines = INCLUDE.findall(path.read_text())
                result[path] = [header for line in lines for header in self.find(path, *line)]
                pending += result[path]
        return dict(sorted(result.items()))

    def crossings(self, includes: dict[Path, list[Path]]) -> Iterator[tuple[Path, Path, str]]:
        """Each source, a header that it includes, and the generated one between them, if any."""

        def behind(path: Path, seen: set[Path]) -> Iterator[Path]:
            if not self.is_generated(path):
                yield path
            elif path not in seen:
                seen.add(path)
                for header in includes[path]:
                    yield from behind(header, seen)

        for path, headers in includes.items():
            for header in () if self.is_generated(path) else headers:
                through = f" (through {self.name(header)})" if self.is_generated(header) else ""
                yield from ((path, target, through) for target in behind(header, set()))

    def problems(self) -> list[Problem]:
        includes = self.includes()
        return [*self.row_problems(includes), *self.module_circles(includes)]

    def row_problems(self, includes: dict[Path, list[Path]]) -> Iterator[Problem]:
        def about(row: str, text: str) -> Problem:
            return Problem(row.rstrip("/*"), f"{TABLE}: {text}")

        sources = [path for path in self.files if path.suffix in SOURCE_SUFFIXES]
        folders = {self.name(path.parent) for path in sources}
        row_of = {folder: self.row_of(folder) for folder in sorted(folders)}
        for folder, row in row_of.items():
            if not row:
                yield about(folder, f"src/{folder} has no row. Add one.")

        graph = {
            row: {other: f"{row} may include {other}" for other in others}
            for row, others in self.rows.items()
        }
        for circle in circles(graph):
            yield about(circle[0], f"the rows form a circle:{describe(graph, circle)}")

        allowed = {row: {row, *reachable(graph, row)} for row in self.rows}
        used = set()
        for path, header, through in self.crossings(includes):
            folder = self.name(path.parent)
            row, target = row_of[folder], row_of[self.name(header.parent)]
            used.add((row, target))
            if row and target and target not in allowed[row]:
                what = f"{self.name(path)} includes {self.name(header)}{through}"
                yield Problem(folder, f"{what}, but {row} may not include {target}.")

        for row, others in self.rows.items():
            # What a library needs depends on the library.
            is_open = "LIB" in row
            if not is_open and row not in row_of.values():
                yield about(row, f"{row} has no sources. Remove its row.")
            for other in others:
                if other not in self.rows:
                    yield about(row, f"{row} may include {other}, which has no row.")
                elif not is_open and (row, other) not in used:
                    yield about(row, f"{row} includes nothing from {other}. Take that out.")

    def module_circles(self, includes: dict[Path, list[Path]]) -> Iterator[Problem]:
        graph: dict[str, dict[str, str]] = defaultdict(dict)
        for path, headers in includes.items():
            module = self.name(path.with_suffix(""))
            for header in headers:
                if (other := self.name(header.with_suffix(""))) != module:
                    graph[module][other] = f"{self.name(path)} includes {self.name(header)}"
        for circle in circles(graph):
            text = f"a circle of {len(circle)} modules:{describe(graph, circle)}"
            folders = {os.path.dirname(module) for module in circle}
            yield from (Problem(each, text) for each in folders if (self.src / each).is_dir())

    def files_naming_a_library(self) -> list[str]:
        """But for those in the libraries' own folders."""
        return [
            self.name(path)
            for path in self.files
            if "LIB" not in (self.row_of(self.name(path.parent)) or "")
            and any(name.encode() in path.read_bytes().lower() for name in self.libraries)
        ]


def report(problems: list[Problem]) -> str:
    return "\n".join(dict.fromkeys(problem.text for problem in problems))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", default=["."], help="under src/ (default: all)")
    parser.add_argument(
        "--names", action="store_true", help="list the shared files that name a library, instead"
    )
    options = parser.parse_args()
    tree = Tree(ROOT, build_dir())
    if options.names:
        print(*tree.files_naming_a_library(), sep="\n")
        return 0
    folders = [folder.removeprefix("src/") for folder in options.folders]
    for folder in folders:
        if not (tree.src / folder).is_dir():
            raise HarnessError(f"src/{folder} is not a folder. Name one such as host/daemon.")
    problems = [each for each in tree.problems() if any(map(each.is_under, folders))]
    print(report(problems) or "The includes keep to the table, and form no circle.")
    return bool(problems)


if __name__ == "__main__":
    run_main("layout", main)
