"""Ollama servers as tenants of one vgpud, each within its quota."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.links.conftest import rig  # noqa: F401
from tools import vgpu
from tools.ollama import seeded
from tools.ollama.compare import compare, require_offload
from tools.ollama.llama import write_llama
from tools.ollama.server import CPU_ONLY, ENGINES, serve

# Ollama leaves 457 MiB of every GPU alone, so the quota, and the model, must be larger.
LAYERS, QUOTA_MIB = 26, 590


@pytest.fixture
def tenant(rig):  # noqa: F811
    """tenant(name, quota) gives what to put before a command."""
    rig.daemon()

    def add(name, quota):
        address = f"unix:{rig.folder}/{name}.sock"
        rig.tenant("add", name, "--listen", address, "--memory", quota)
        return vgpu.run_with(server=address)

    return add


def test_two_tenants_give_the_cpus_numbers_at_once(start, cpus, tenant):
    def check(server, engine, kind):
        model = seeded.model_name(kind, 64)
        result = compare(server.client, cpus[engine].client, model, seeded.prompt(5), 24)
        assert result.agrees and len(result.differences) == 24, str(result)
        assert require_offload(server.log()) == 3
        assert vgpu.messages(server.log().text) == []

    with (
        start(tenant("a", "1G"), ENGINES[0]) as first,
        start(tenant("b", "2G"), ENGINES[1]) as second,
        ThreadPoolExecutor() as pool,
    ):
        assert 'total="1.0 GiB"' in first.log().device_line()
        assert 'total="2.0 GiB"' in second.log().device_line()
        list(pool.map(check, (first, second), ENGINES, ("F16", "Q4_K_M")))


def test_a_running_ollama_keeps_its_gpu_when_its_tenant_is_moved(rig, start, monkeypatch):  # noqa: F811
    monkeypatch.setenv("VGPU_SOFTWARE_DEVICES", "2")
    rig.daemon()
    address = f"unix:{rig.folder}/vm.sock"
    rig.tenant("add", "vm", "--listen", address, "--pool", "all")
    with start(vgpu.run_with(server=address), ENGINES[0]) as server:
        rig.tenant("set", "vm", "--gpus", "1")
        server.client.generate(seeded.model_name("F16", 64), seeded.prompt(5), 2)
        use = rig.shown("vm")["use"]
        assert require_offload(server.log()) == 3
        assert use["gpus"] == [1] and use["memory"] > 0


def write_large_model(path):
    shape = replace(seeded.shape_for(128), layers=1, width=1024, feed_forward=3072, heads=8)
    tensors = seeded.weights(shape, seed=2)
    # Every layer has the same weights, which are slow to draw.
    block = {
        name: tensor.astype("float16")
        for name, tensor in tensors.items()
        if name.startswith("blk.0.")
    }
    for layer in range(1, LAYERS):
        tensors |= {name.replace(".0.", f".{layer}."): tensor for name, tensor in block.items()}
    write_llama(path, replace(shape, layers=LAYERS), tensors, seeded.add_tokenizer)


def test_a_model_larger_than_the_quota_is_partly_offloaded(ollama, tenant, tmp_path):
    folder = tmp_path / "large"
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        cpu = stack.enter_context(serve(ollama, CPU_ONLY, folder / "cpu", folder / "models"))
        write_large_model(folder / "large.gguf")
        assert (folder / "large.gguf").stat().st_size > QUOTA_MIB << 20
        cpu.client.create("large", folder / "large.gguf")
        launcher = tenant("small", f"{QUOTA_MIB}M")
        device = stack.enter_context(serve(ollama, launcher, tmp_path, folder / "models"))

        result = compare(device.client, cpu.client, "large", seeded.prompt(5), 4)
        on_gpu, layers = device.log().offloaded()
        print(f"{on_gpu} of {layers} layers; {result}")
        assert 0 < on_gpu < layers == LAYERS + 1
        assert result.agrees and len(result.differences) == 4, str(result)
