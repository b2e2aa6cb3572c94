"""A program that opens NVIDIA's copy of a library by its path gets vgpu's."""

import pytest

from tests.discovery.support import GUEST, compile_c, library, run
from tools import catalogue

# For each argument, the file that it gives, or the error.
OPEN = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
int open_each(char **names) {
    for (struct link_map *map; *names; names++) {
        void *opened = dlopen(*names, RTLD_NOW);
        const char *error = dlerror();
        puts(!error && !dlinfo(opened, RTLD_DI_LINKMAP, &map) ? map->l_name : error);
    }
    return 0;
}
"""
MAIN = "int open_each(char **); int main(int count, char **words) { return open_each(words + 1); }"


@pytest.fixture(scope="module")
def opener(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("opener") / "opener", OPEN + MAIN, "-ldl")


def opened(*command, **variables):
    result = run(*command, **variables)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def ours(soname):
    return str((GUEST / soname).resolve())


def test_each_carried_library_is_replaced(under_run, opener, tmp_path):
    sonames = ["libcuda.so.1", "libcudart.so.12", "libcudart.so.13", *catalogue.sonames()]
    for soname in sonames:
        (tmp_path / soname).write_text("This would not load.")
    paths = [tmp_path / soname for soname in sonames]
    assert list(map(ours, opened(*under_run, opener, *paths))) == list(map(ours, sonames))


def test_it_is_known_by_its_other_names(under_run, opener, tmp_path):
    names = ["libcublas.so.12.9.1.4", "libcublas-0123abcd.so.12", "libcublas.so"]
    (tmp_path / names[0]).touch()
    (tmp_path / names[1]).touch()
    (tmp_path / names[2]).symlink_to(names[0])
    paths = [tmp_path / name for name in names]
    assert opened(*under_run, opener, *paths) == [ours("libcublas.so.12")] * 3


def test_a_part_of_a_library_leads_to_the_whole(under_run, opener, tmp_path):
    theirs = tmp_path / "libcudnn_ops.so.9.19.0"
    theirs.write_text("This would not load.")
    names = [theirs, "libcudnn_engines_precompiled.so.9", tmp_path / "libcudnn_cnn.so.9"]
    *found, missing = opened(*under_run, opener, *names)
    assert found == [ours("libcudnn.so.9")] * 2
    assert "No such file" in missing


def test_a_program_that_is_linked_to_a_part_loads_only_ours(under_run, tmp_path):
    part = library(tmp_path / "libcudnn_adv.so.9", "int unused;", "-Wl,-soname,libcudnn_adv.so.9")
    program = compile_c(tmp_path / "program", OPEN + MAIN, "-ldl", "-Wl,--no-as-needed", part)
    part.unlink()
    assert opened(*under_run, program, part.name) == [ours("libcudnn.so.9")]


def test_other_versions_and_like_names_are_opened_as_they_are(under_run, opener, tmp_path):
    names = ["libcublas.so.11", "libcublas.so.130", "libcublasMp.so.13", "libcuda-hook.so.1"]
    paths = [str(library(tmp_path / name)) for name in names]
    assert opened(*under_run, opener, *paths) == paths


def test_a_path_that_leads_nowhere_still_fails(under_run, opener, tmp_path):
    [error] = opened(*under_run, opener, tmp_path / "libcublas.so.13")
    assert "No such file" in error


def test_nvidias_stays_if_ours_was_not_preloaded(opener, tmp_path):
    theirs = str(library(tmp_path / "libcublas.so.13"))
    assert opened(opener, theirs, LD_PRELOAD=GUEST / "libvgpu-exec.so") == [theirs]


def test_a_library_still_finds_its_plug_ins_by_its_own_runpath(under_run, tmp_path):
    plug_in = library(tmp_path / "lib/plug-ins/libplug.so")
    host = library(tmp_path / "lib/libhost.so", OPEN, "-ldl", "-Wl,-rpath,$ORIGIN/plug-ins")
    program = compile_c(tmp_path / "program", MAIN, host, f"-Wl,-rpath,{host.parent}")
    names = ["libplug.so", "$ORIGIN/plug-ins/libplug.so"]
    assert opened(*under_run, program, *names) == [str(plug_in)] * 2
