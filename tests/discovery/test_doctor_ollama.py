"""vgpu doctor knows how Ollama finds its libraries, before 0.30 and since."""

import shutil

import pytest

from tests.discovery.support import GUEST, NVIDIA, USES_CUDA, Diagnosis, compile_c, library, run


@pytest.fixture
def installation(tmp_path):
    """Laid out as Ollama was before 0.30, with no backend yet."""
    (tmp_path / "lib/ollama").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    shutil.copy("/bin/true", tmp_path / "bin/ollama")
    return tmp_path


def backend(installation, name, *options):
    path = installation / "lib/ollama" / name / "libggml-cuda.so"
    return library(path, USES_CUDA, GUEST / "libcuda.so.1", *options)


@pytest.fixture
def release(installation):
    """Laid out as Ollama is since 0.30. Its parts have no search path of their own."""
    llama = library(installation / "lib/ollama/libllama.so.0")
    compile_c(llama.with_name("llama-server"), "int main() {}", llama)
    return installation


def kernels_for(folder, *architectures):
    """An object file with PTX for each of them."""
    images = []
    for arch in architectures:
        (folder / f"{arch}.ptx").write_text(f".version 8.0\n.target sm_{arch}\n.address_size 64\n")
        images.append(f"--image3=kind=ptx,sm={arch},file={folder}/{arch}.ptx")
    fatbin = folder / "kernels.fatbin"
    run(NVIDIA.parent / "bin/fatbinary", "-64", f"--create={fatbin}", *images).check_returncode()
    source = rf'asm(".section .nv_fatbin, \"a\"; .balign 8; .incbin \"{fatbin}\"; .text");'
    return compile_c(folder / "kernels.o", source, "-c")


def test_the_real_ollama_passes(server, ollama):
    assert "libggml-cuda.so can use the GPU" in Diagnosis(server, ollama).said("ok")


@pytest.mark.parametrize("given", ["", "bin/ollama", "lib/ollama"])
def test_ollama_without_its_cuda_backend(server, installation, given):
    fault = Diagnosis(server, installation / given).fault_in("program")
    assert f"no libggml-cuda.so in {installation}/lib/ollama " in fault


def test_ollama_needs_one_backend_that_loads(server, installation):
    base = library(installation / "elsewhere/libggml-base.so")
    backend(installation, "cuda_v13", base)
    assert "for want of libggml-base.so" in Diagnosis(server, installation).fault_in("program")

    shutil.copy(base, backend(installation, "cuda_v12", base).parent)
    diagnosis = Diagnosis(server, installation)
    assert "cuda_v12/libggml-cuda.so can use the GPU" in diagnosis.said("ok")
    assert "cuda_v13/libggml-cuda.so will not load" in diagnosis.said("warning")


@pytest.mark.parametrize("given", ["", "bin/ollama", "lib/ollama"])
def test_a_release_with_llama_server_passes(server, release, given):
    backend(release, "cuda_v13", kernels_for(release, 75, 90, 100))
    diagnosis = Diagnosis(server, release / given)
    assert "llama-server can start" in diagnosis.said("ok")
    assert "cuda_v13/libggml-cuda.so can use the GPU" in diagnosis.said("ok")
    assert str(release) not in diagnosis.said("warning")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "llama-server").unlink(), "llama-server: No such file"),
        (lambda folder: (folder / "llama-server").chmod(0o644), "llama-server: Permission denied"),
        (lambda folder: (folder / "libllama.so.0").unlink(), "for want of libllama.so.0"),
    ],
    ids=["missing", "mode", "library"],
)
def test_a_sound_backend_is_no_use_without_llama_server(server, release, damage, message):
    backend(release, "cuda_v13")
    damage(release / "lib/ollama")
    assert message in Diagnosis(server, release).fault_in("program")


def test_since_llama_server_a_backend_must_be_built_for_the_very_gpu(server, release):
    backend(release, "cuda_v13", kernels_for(release, 75, 100))
    fault = Diagnosis(server, release).fault_in("program")
    assert "not built for compute capability 9.0 itself" in fault

    for name in ("llama-server", "libllama.so.0"):
        (release / "lib/ollama" / name).unlink()
    assert "libggml-cuda.so can use the GPU" in Diagnosis(server, release).said("ok")


def test_the_runner_of_safetensors_models_is_a_warning(server, release):
    backend(release, "cuda_v13")
    library(release / "lib/ollama/mlx_cuda_v13/libmlxc.so")
    diagnosis = Diagnosis(server, release)
    assert "mlx_cuda_v13, which has never been run on vgpu" in diagnosis.said("warning")
    assert not diagnosis.said("fault")


def test_a_setting_that_keeps_ollama_from_its_backend(server, release):
    backend(release, "cuda_v13")
    fault = Diagnosis(server, release, OLLAMA_LLM_LIBRARY="cpu").fault_in("program")
    assert "OLLAMA_LLM_LIBRARY=cpu keeps Ollama from" in fault
    for harmless in ("", "cuda_v13", "mlx_cuda_v13"):
        assert not Diagnosis(server, release, OLLAMA_LLM_LIBRARY=harmless).said("fault")
