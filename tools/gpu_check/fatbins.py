"""Slims the fatbins in ggml's CUDA library, in place, so that the file compresses to a fifth.

Every module keeps its PTX, so any kernel still runs on any GPU. Those that decoding uses also keep
their machine code for the GPUs before Hopper, and in place of the rest get Hopper's, which the
driver would take over a minute to compile."""

import hashlib
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path

from tools.project import HarnessError, cache_dir, cache_entry, progress

CONTAINER = struct.Struct("<IHHQ")  # magic, version, size of this header, size of the entries
ENTRY = struct.Struct("<H2xIQI8xI")  # kind, size of its header, padded and true size, architecture
MAGIC = 0xBA55ED50
PTX = 1
HOPPER = 90
DECODING_KERNELS = re.compile(
    rb"\.entry _Z\d+(mul_mat_vec_qI|quantize_q8_1|rms_norm_f32|rope_norm|k_set_rows|cpy_scalar"
    rb"|k_bin_bcast|k_get_rows|unary_gated_op|flash_attn_ext_vec)"
)


@dataclass(frozen=True)
class Entry:
    kind: int
    architecture: int
    whole: bytes
    payload: bytes


def section_of(library: Path, name: str) -> range:
    table = subprocess.check_output(["readelf", "--sections", "--wide", library], text=True)
    found = re.search(rf"{re.escape(name)} +\w+ +\w+ (\w+) (\w+)", table)
    if not found:
        raise HarnessError(f"{library} has no section {name}. Delete it from the cache.")
    start, size = (int(number, 16) for number in found.groups())
    return range(start, start + size)


def containers_in(data: bytes, section: range) -> Iterator[tuple[int, bytes]]:
    at = section.start
    while at in section:
        magic, _, header_size, size = CONTAINER.unpack_from(data, at)
        if (magic, header_size) != (MAGIC, CONTAINER.size):
            raise HarnessError(f"there is no fatbin at byte {at} of ggml's CUDA library")
        yield at, data[at : at + header_size + size]
        at += header_size + size


def entries_of(container: bytes) -> Iterator[Entry]:
    at = CONTAINER.size
    while at < len(container):
        kind, header_size, padded_size, size, architecture = ENTRY.unpack_from(container, at)
        whole = container[at : at + header_size + padded_size]
        yield Entry(kind, architecture, whole, whole[header_size : header_size + size])
        at += len(whole)


def compile_for_hopper(ptx: bytes, cache: Path) -> bytes:
    """Returns a fatbin's entry."""
    fatbin = cache / f"{hashlib.sha256(ptx).hexdigest()}.fatbin"
    if not fatbin.exists():
        progress(f"compiling {len(ptx) >> 10} KiB of ggml's PTX for sm_{HOPPER}")
        tools = cache_dir() / "cuda13/nvidia/cu13/bin"
        with tempfile.TemporaryDirectory(dir=cache) as work:
            Path(work, "ptx").write_bytes(ptx)
            for tool, *arguments in (
                ["ptxas", f"--gpu-name=sm_{HOPPER}", "--output-file=cubin", "ptx"],
                ["fatbinary", "--create=fatbin", f"--image3=kind=elf,sm={HOPPER},file=cubin"]
                + ["--compress-all", "--compress-mode=size"],
            ):
                subprocess.run([tools / tool, *arguments], cwd=work, check=True)
            Path(work, "fatbin").rename(fatbin)
    return fatbin.read_bytes()[CONTAINER.size :]


def slim_container(container: bytes, cache: Path | None) -> bytes:
    """The result is as long as the container, since the library's code points at the next."""
    entries = list(entries_of(container))
    (source,) = [entry for entry in entries if entry.kind == PTX]
    ptx = subprocess.check_output(["zstd", "--decompress"], input=source.payload).rstrip(b"\0")
    kept = source.whole
    if cache and DECODING_KERNELS.search(ptx):
        kept = b"".join(entry.whole for entry in entries if entry.architecture < HOPPER)
        hopper = compile_for_hopper(ptx, cache)
        if CONTAINER.size + len(kept) + len(hopper) > len(container):
            raise HarnessError(f"one of ggml's fatbins has no room for sm_{HOPPER}")
        kept += hopper
    magic, version, header_size, _ = CONTAINER.unpack_from(container)
    header = CONTAINER.pack(magic, version, header_size, len(kept))
    return (header + kept).ljust(len(container), b"\0")


def slim(library: Path, machine_code: bool) -> None:
    containers = dict(containers_in(library.read_bytes(), section_of(library, ".nv_fatbin")))
    with (
        cache_entry("gpu-check") as cache,
        ThreadPoolExecutor(cpu_count()) as pool,
        library.open("r+b") as file,
    ):
        cache.mkdir(exist_ok=True)
        slimmed = pool.map(
            lambda each: slim_container(each, cache if machine_code else None), containers.values()
        )
        for offset, container in zip(containers, slimmed, strict=True):
            file.seek(offset)
            file.write(container)
