"""Makes NVRTC and Triton give PTX in place of cubins, which the software device cannot run."""

import hashlib
import subprocess
from pathlib import Path

from tools.project import cache_entry

NVRTC = "libnvrtc.so.12"
# PyTorch looks functions up in the library of that name, and finds the rest in its dependency.
NVRTC_FRONT = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int nvrtcGetPTXSize(void *program, size_t *size), nvrtcGetPTX(void *program, char *text);
int nvrtcGetCUBINSize(void *program, size_t *size) { return nvrtcGetPTXSize(program, size); }
int nvrtcGetCUBIN(void *program, char *image) { return nvrtcGetPTX(program, image); }

/* Machine code would take most of the time. */
int nvrtcCompileProgram(void *program, int count, const char **options)
{
    const char *changed[count + 1], *real = "--gpu-architecture=sm_";
    char virtual[64];
    for (int i = 0; i < count; i++) {
        changed[i] = strncmp(options[i], real, strlen(real)) ? options[i] : virtual;
        if (changed[i] == virtual)
            snprintf(virtual, sizeof virtual, "-arch=compute_%s", options[i] + strlen(real));
    }
    int (*compile)(void *, int, const char **) = dlsym(RTLD_NEXT, __func__);
    return compile(program, count, changed);
}
"""
# Triton's command ends with "SOURCE -o OUTPUT".
PTXAS = """#!/bin/sh
[ "$1" = --version ] && exec "{prefix}/bin/ptxas" --version
shift $(($# - 3))
cp "$1" "$3"
"""


def build(folder: Path, prefix: Path) -> None:
    (folder / "kernels").mkdir(parents=True, exist_ok=True)
    shared = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone"]
    # Linking to this records NVIDIA's library by its path, since its name is taken.
    by_path = [f"-Wl,-soname,{prefix / 'lib' / NVRTC}", "-o", "by_path.so"]
    front = [f"-Wl,-soname,{NVRTC},--no-as-needed", "by_path.so", "-ldl", "-o", NVRTC]
    for source, options in (("", by_path), (NVRTC_FRONT, front)):
        subprocess.run([*shared, *options], input=source, text=True, cwd=folder, check=True)
    (folder / "ptxas").write_text(PTXAS.format(prefix=prefix))
    (folder / "ptxas").chmod(0o755)


def environment(prefix: Path) -> dict[str, str]:
    """For the conda environment at the prefix. What it compiles stays out of the user's caches."""
    digest = hashlib.sha256(Path(__file__).read_bytes() + bytes(prefix)).hexdigest()
    with cache_entry(f"ptx-only-{digest[:8]}") as folder:
        if not (folder / "ptxas").exists():
            build(folder, prefix)
    return {
        "LD_PRELOAD": str(folder / NVRTC),
        "PYTORCH_KERNEL_CACHE_PATH": str(folder / "kernels"),
        "TRITON_PTXAS_BLACKWELL_PATH": str(folder / "ptxas"),
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
    }
