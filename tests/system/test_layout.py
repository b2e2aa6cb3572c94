"""The tree keeps to the table in docs/architecture.md, and the checker sees one that does not."""

import json

import pytest

from tools import layout
from tools.project import ROOT, HarnessError, build_dir

MOST_FILES_THAT_NAME_A_LIBRARY = 3

ROWS = {
    "`base/`": "",
    "`api/LIB/`": "`base/`",
    "`core/`": "`base/`",
    "`guest/LIB/`": "`core/`, `api/LIB/`",
    "`cli/**`": "`core/`",
}
FILES = {
    "src/base/list.h": "#include <stddef.h>",
    "src/api/cufoo/library.toml": 'title = "cuFOO"',
    "src/core/call.h": '#include "base/list.h"',
    "src/core/call.c": '#include "core/call.h"',
    "src/guest/cufoo/foo.c": '#include "generated/remote.h"\n#include "base/list.h" /* cuFOO */',
    "src/cli/top/top.c": '#include "core/call.h"\n#include "cli/options.h"',
    "src/cli/options.h": "",
    "build/generated/remote.h": '#include "core/call.h"',
}


def test_includes_keep_to_the_table_and_form_no_circle():
    problems = layout.Tree(ROOT, build_dir()).problems()
    assert not problems, layout.report(problems)


def test_a_library_is_named_by_few_files_outside_its_own_folders():
    tree = layout.Tree(ROOT, build_dir())
    assert "cublas" in tree.libraries
    files = tree.files_naming_a_library()
    assert len(files) <= MOST_FILES_THAT_NAME_A_LIBRARY, files


@pytest.fixture
def plant(tmp_path):
    def make(files=None, rows=None):
        table = "".join(f"| {k} | a job | {v} |\n" for k, v in (ROWS | (rows or {})).items())
        planted = {
            layout.TABLE: f"{layout.HEADING} its job | may include |\n|---|---|---|\n{table}"
        }
        # CMake keeps the spelling by which the checkout was reached.
        link = tmp_path / "a link"
        link.symlink_to(tmp_path)
        command = f'cc -I"{link}/build/target"'
        entries = [{"file": f"{link}/src/base/up.c", "command": command}]
        planted["build/compile_commands.json"] = json.dumps(entries)
        for name, text in (FILES | planted | (files or {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return layout.Tree(tmp_path, tmp_path / "build")

    return make


def test_a_tree_in_order_passes(plant):
    assert plant().problems() == []


@pytest.mark.parametrize(
    "line",
    ['#include "core/call.h"', '# include "../core/call.h"', "#include <core/call.h>"],
)
def test_an_include_against_the_table_is_found_however_it_is_spelled(plant, line):
    assert layout.report(plant({"src/base/up.c": line}).problems()) == (
        "base/up.c includes core/call.h, but base/ may not include core/."
    )


@pytest.mark.parametrize("name", ["generated/remote.h", "local.h"])
def test_a_generated_header_is_no_way_round_the_table(plant, name):
    files = {
        "src/base/up.c": f'#include "{name}"',
        "build/target/local.h": '#include "generated/remote.h"',
    }
    [problem] = plant(files).problems()
    assert problem.text.startswith("base/up.c includes core/call.h (through ")


@pytest.mark.parametrize("folder", ["new", "core/new", "guest/undescribed"])
def test_a_folder_needs_a_row(plant, folder):
    [problem] = plant({f"src/{folder}/x.c": ""}).problems()
    assert f"src/{folder} has no row" in problem.text


@pytest.mark.parametrize(
    "rows, text",
    [
        ({"`base/`": "`core/`"}, "the rows form a circle"),
        ({"`gone/`": ""}, "gone/ has no sources"),
        ({"`core/`": "`base/`, `bsae/`"}, "bsae/, which has no row"),
        ({"`cli/**`": "`core/`, `api/LIB/`"}, "cli/** includes nothing from api/LIB/"),
    ],
)
def test_the_table_itself_is_checked(plant, rows, text):
    assert text in layout.report(plant(rows=rows).problems())


def test_a_source_and_its_header_are_one_module_and_the_shortest_circle_comes_first(plant):
    files = {
        "src/core/a.c": '#include "core/b.h"',
        "src/core/b.c": '#include "core/c.h"',
        "src/core/c.c": '#include "core/a.h"\n#include "core/b.h"',
    } | {f"src/core/{name}.h": "" for name in "abc"}
    assert layout.report(plant(files).problems()).splitlines()[:4] == [
        "a circle of 2 modules:",
        "    core/b.c includes core/c.h",
        "    core/c.c includes core/b.h",
        "a circle of 3 modules:",
    ]


def test_a_circle_through_a_generated_header_is_found(plant):
    problems = plant({"src/core/call.c": '#include "generated/remote.h"'}).problems()
    assert "generated/remote.h includes core/call.h" in layout.report(problems)


def test_a_header_that_is_not_built_yet_is_an_error_and_not_a_pass(plant):
    with pytest.raises(HarnessError, match='Run "make" first'):
        plant({"src/core/x.c": '#include "generated/later.h"'}).problems()


def test_a_library_is_noticed_in_any_case_and_any_kind_of_file(plant):
    files = {"src/core/x.c": "/* For cuFOO. */", "src/core/CMakeLists.txt": "add(CUFOO_X)"}
    assert plant(files).files_naming_a_library() == ["core/CMakeLists.txt", "core/x.c"]
