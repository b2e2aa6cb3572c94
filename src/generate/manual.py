"""Writes the man pages from what the programs print for --help, so that the two always agree."""

import re
import subprocess
import sys
from pathlib import Path

VGPU_ENDING = r""".SH ENVIRONMENT
.TP
.B VGPU_SERVER
Where programs connect.
.TP
.B VGPU_TRACE
A file to append every call to.
.TP
.B VGPU_INHERIT
0 starts a child without vgpu.
.SH FILES
.TP
.I /etc/vgpu/agent.conf
May set VGPU_AGENT_OPTIONS, the options of vgpu\-agent.service.
.TP
.I /etc/vgpu\-installed
What "vgpu install" has added.
.SH SEE ALSO
.BR vgpud (8),
and the manual in
.IR share/doc/vgpu* .
"""

VGPUD_ENDING = r""".SH FILES
.TP
.I /etc/vgpu/vgpud.conf
May set VGPUD_OPTIONS, the options of vgpud.service.
.TP
.I /var/lib/vgpu
The tenants, their keys and their compiled kernels.
.SH SEE ALSO
.BR vgpu (1),
and the manual in
.IR share/doc/vgpu* .
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def line_of(text: str) -> str:
    escaped = text.strip().replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return rf"\&{escaped}"


def as_lines(text: str) -> list[str]:
    return [".PP", *(word for line in text.splitlines() for word in (line_of(line), ".br"))][:-1]


def as_list(text: str) -> list[str]:
    """Each item is a term, two spaces and its meaning, which deeper lines continue."""
    lines = []
    for item in re.split(r"\n(?=  \S)", text):
        term, *meaning = re.split(r"  +|\n", item.strip())
        lines += [".TP", rf"\fB{line_of(term)}\fR", *map(line_of, filter(None, meaning))]
    return lines


def as_synopsis(text: str) -> list[str]:
    forms = re.split(r"\n +(?=vgpu)", text.removeprefix("Usage:"))
    # A line that starts with an option goes on with the form. Any other describes it.
    joined = [re.sub(r"\n +(?=[-\[])", " ", form).strip() for form in forms]
    return as_list("\n".join(f"  {form}" for form in joined))


def as_roff(usage: str) -> str:
    lines = []
    for block in usage.strip().split("\n\n"):
        if block.startswith("Usage:"):
            lines += as_synopsis(block)
        elif block.startswith("  "):
            lines += as_list(block)
        elif block.startswith("Example"):
            lines += as_lines(re.sub(r"^(Examples?:) +", r"\1\n", block))
        else:
            lines += [".PP", *map(line_of, block.splitlines())]
    return "\n".join(lines) + "\n"


def opening(program: Path, section: int, purpose: str) -> str:
    version = output_of(program, "--version").strip()
    title = f'.TH {program.name.upper()} {section} "" "{version}" "vgpu manual"\n.nh\n.ad l\n'
    name = f".SH NAME\n{program.name} \\- {purpose}\n"
    return f"{title}{name}.SH DESCRIPTION\n{as_roff(output_of(program, '--help'))}"


def vgpu_page(vgpu: Path) -> str:
    page = opening(vgpu, 1, "use and manage a GPU that VMs and containers share")
    for command in re.findall(r"^  ([a-z]+)  ", output_of(vgpu, "--help"), re.MULTILINE):
        page += f".SH VGPU {command.upper()}\n{as_roff(output_of(vgpu, command, '--help'))}"
    return page + VGPU_ENDING


def main(programs: Path, vgpu_file: Path, vgpud_file: Path) -> None:
    vgpud_page = opening(programs / "vgpud", 8, "share this host's GPU") + VGPUD_ENDING
    for file, page in ((vgpu_file, vgpu_page(programs / "vgpu")), (vgpud_file, vgpud_page)):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
