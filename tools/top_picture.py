"""Redraws docs/top.svg from a real run of "vgpu top", with busy tenants on the software device."""

import contextlib
import ctypes
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from tools import vgpu
from tools.bench.chart import add
from tools.process import background
from tools.project import ROOT, HarnessError, build_dir, progress, run_main
from tools.terminal import open_terminal

# Each tenant's settings, and for each of its programs: MiB held, a kernel's steps, ms between two.
TENANTS = {
    "batch": ("--memory 1G", ["200 20000 0", "120 20000 0"]),
    "chat": ("--memory 2G --weight 3", ["640 10000 0"]),
    "notebook": ("--memory 512M", ["48 2000 50"]),
    "ci": ("--memory 256M --faults 1", []),
}
KERNEL = b""".version 8.0\n.target sm_75\n.address_size 64
.entry stir(.param .u64 word, .param .u32 steps) {
  .reg .b64 a; .reg .b32 n, v; .reg .pred more;
  ld.param.u64 a, [word]; ld.param.u32 n, [steps]; mov.u32 v, %tid.x;
again: mad.lo.u32 v, v, v, n; sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra again;
  st.global.u32 [a], v; ret;
}"""

COLUMNS, CELL, LINE, MARGIN = 100, 8, 19, 12
PAPER, INK, RED = "#1d2127", "#dde1e6", "#ff8a7a"


def keep_busy(mebibytes: int, steps: int, pause: int) -> int:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := getattr(cuda, name)(*arguments):
            raise HarnessError(f"{name} failed with error {status}")

    context, module, kernel, memory = (ctypes.c_void_p() for _ in range(4))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), KERNEL)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"stir")
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(mebibytes << 20))
    count = ctypes.c_uint32(steps)
    arguments = (ctypes.c_void_p * 2)(ctypes.addressof(memory), ctypes.addressof(count))
    print("busy", flush=True)
    while True:
        for _ in range(1 if pause else 64):
            call("cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 0, None, arguments, None)
        call("cuCtxSynchronize")
        time.sleep(pause / 1000)


def capture(folder: Path, stack: contextlib.ExitStack) -> str:
    state = ["--state", str(folder)]
    for name, (settings, _) in TENANTS.items():
        words = ["add", name, "--listen", f"unix:{folder}/{name}", *settings.split(), *state]
        subprocess.run([vgpu.program("vgpu"), "tenant", *words], check=True, capture_output=True)
    own = ["--listen", f"unix:{folder}/default", "--backend", "software", *state]
    daemon = stack.enter_context(background([vgpu.program("vgpud"), *own], folder / "vgpud.log"))
    daemon.wait_for("listening on")

    faulty = [str(build_dir() / "tests/scenario"), "prepare", "out-of-bounds", "sync"]
    subprocess.run([*vgpu.run_with(server=f"unix:{folder}/ci"), *faulty], capture_output=True)
    for name, (_, programs) in TENANTS.items():
        for number, load in enumerate(programs):
            command = [*vgpu.run_with(server=f"unix:{folder}/{name}"), sys.executable, "-m"]
            command += ["tools.top_picture", *load.split()]
            stack.enter_context(background(command, folder / f"{name}{number}.log")).wait_for(
                "busy"
            )

    terminal = stack.enter_context(open_terminal([vgpu.program("vgpu"), "top", *state], COLUMNS))
    terminal.wait_for("over the last 1.0 s")
    time.sleep(2.5)
    return terminal.frame()


def as_svg(frame: str) -> str:
    styled = frame.splitlines()
    lines = [(line, re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", line)) for line in styled]
    lines = [(line, text) for line, text in lines if text]
    width = 2 * MARGIN + CELL * max(len(text) for _, text in lines)
    height = 2 * MARGIN + LINE * len(lines)
    svg = ElementTree.Element(
        "svg",
        {"font-family": "monospace", "font-size": "13.3", "fill": INK},
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=str(width),
    )
    add(svg, "rect", width=width, height=height, rx=6, fill=PAPER)
    for row, (line, text) in enumerate(lines):
        top = MARGIN + row * LINE
        style = {"font-weight": "bold"} if "\x1b[1m" in line else {}
        if "\x1b[7m" in line:
            add(svg, "rect", x=MARGIN - 4, y=top, width=CELL * len(text) + 8, height=LINE)
            style = {"fill": PAPER}
        elif "\x1b[31m" in line:
            style = {"fill": RED}
        group = ElementTree.SubElement(svg, "g", style)
        # Each cell is placed by itself, so that columns line up in any font.
        for cell in re.finditer(r"\S+( \S+)*", text):
            add(group, "text", cell[0], x=MARGIN + CELL * cell.start(), y=top + LINE - 5)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"


def main() -> int:
    if len(sys.argv) > 1:
        return keep_busy(*map(int, sys.argv[1:]))
    with tempfile.TemporaryDirectory(prefix="vgpu-") as folder, contextlib.ExitStack() as stack:
        frame = capture(Path(folder), stack)
    (ROOT / "docs/top.svg").write_text(as_svg(frame))
    progress("wrote docs/top.svg")
    return 0


if __name__ == "__main__":
    run_main("top_picture", main)
