"""Every command has help with an example, and the man pages and completion know all of it."""

import re

import pytest

from tests.install.support import succeed
from tools import vgpu
from tools.project import build_dir

SHARE = build_dir() / "share"


def help_of(*words):
    return succeed(vgpu.program(words[0]), *words[1:], "--help").stdout


def options_in(text):
    return set(re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE))


def completions(*words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _vgpu; echo "${COMPREPLY[@]}"'
    file = SHARE / "bash-completion/completions" / words[0]
    return set(
        succeed("bash", "-c", script, file, vgpu.program(words[0]), *words[1:]).stdout.split()
    )


def page(name):
    file = next(SHARE.glob(f"man/man*/{name}.*"))
    # The date is left out, so that a build is the same on any day.
    assert succeed("mandoc", "-Tlint", "-Werror", file).stdout == ""
    return re.sub(".\b", "", succeed("mandoc", "-Tascii", "-Owidth=400", file).stdout)


@pytest.fixture(scope="module")
def commands():
    names = re.findall(r"^  ([a-z]+)  ", help_of("vgpu"), re.MULTILINE)
    assert {"run", "install", "uninstall", "tenant"} <= set(names)
    return [("vgpud",), ("vgpu",), *(("vgpu", name) for name in names)]


def test_every_command_has_an_example_and_a_version(commands):
    for words in commands:
        assert re.search(r"^Examples?:", help_of(*words), re.MULTILINE), words
        version = succeed(vgpu.program(words[0]), *words[1:], "--version").stdout
        assert re.fullmatch(r"vgpu \d+\.\d+\.\d+\n", version), words


def test_the_man_pages_have_every_word_of_the_help(commands):
    pages = {name: set(page(name).split()) for name in ("vgpu", "vgpud")}
    for words in commands:
        assert set(help_of(*words).split()) - pages[words[0]] == {"Usage:"}, words


def test_completion_offers_every_command_and_option(commands):
    assert completions("vgpu", "") == {words[1] for words in commands[2:]}
    for words in commands:
        assert completions(*words, "--") >= options_in(help_of(*words)) | {"--help"}, words


def test_completion_follows_the_words_before():
    assert completions("vgpu", "config", "") == {"qemu", "libvirt", "cdi"}
    assert completions("vgpu", "tenant", "") >= {"add", "set", "remove", "key", "list"}
    assert completions("vgpud", "--backend", "n") == {"nvidia", "null"}
    assert completions("vgpu", "run", "--", "ls", "--s") == set()
