"""An older Ollama is built on CUDA 12, and finds GPUs by opening libcuda itself."""

from tools import vgpu
from tools.ollama import seeded
from tools.ollama.server import serve

TOKENS = 12


def test_it_runs_wholly_on_the_gpu_and_picks_the_cpus_tokens(
    ollama_on_cuda12, store, cpu, tmp_path
):
    model, prompt, trace = seeded.model_name("F16", 64), seeded.prompt(250), tmp_path / "trace"
    launcher = vgpu.run_with(backend="software", trace=trace)
    with serve(ollama_on_cuda12, launcher, tmp_path, store) as device:
        # It reports no logprobs, so the CPU judges each token that it picked.
        replies = device.client.stream(model, prompt, TOKENS)
        picked = [reply["response"] for reply in replies if not reply["done"]]
        log = device.log()
    assert (log.library(), log.offloaded()) == ("cuda", (3, 3))
    assert vgpu.messages(log.text)[1:] == []
    assert "cudaGetDeviceProperties_v2" in trace.read_text()

    assert len(picked) == TOKENS
    for count, token in enumerate(picked):
        (step,) = cpu.client.generate(model, prompt + "".join(picked[:count]), 1).steps
        assert step.logprobs[token] > step.logprobs[step.token] - 0.15
