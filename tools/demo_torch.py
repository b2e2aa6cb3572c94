"""Runs distilgpt2 in unmodified PyTorch on the software device, and checks it against the CPU."""

from tools import pytorch
from tools.project import HarnessError, progress, run_main

TOLERANCE = 1e-4


def main() -> int:
    model = pytorch.language_model()
    pytorch.conda_python()
    progress(f"running {pytorch.LANGUAGE_MODEL} through vgpu, and on the CPU")
    result = pytorch.on_software("models.py", model, "distilgpt2")
    report = pytorch.reports(result.stdout).get("distilgpt2", {})
    if "distance" not in report:
        raise HarnessError(f"PyTorch failed:\n{result.stderr}{report.get('error', '')}")
    agrees = report["distance"] <= TOLERANCE
    print(f"The relative error of its logits and tokens is {report['distance']:.1e}:", end=" ")
    print("they are the CPU's." if agrees else f"more than the {TOLERANCE:g} that is allowed.")
    return 0 if agrees else 1


if __name__ == "__main__":
    run_main("demo-torch", main)
