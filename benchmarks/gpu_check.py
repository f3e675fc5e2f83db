"""`make gpu-check`: the tests of the GPU path, then the benchmark beside the stock Trainer and pipeline.

It needs no network and none of DVC, Prefect, MLflow or Great Expectations. Without a GPU it runs at a small size.
"""

import argparse
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

_NEEDED = ("torch", "transformers", "accelerate", "pydantic", "ruamel", "onnx", "onnxruntime", "pytest", "hypothesis")
_TESTS = [f"tests/training/test_{name}.py" for name in ("devices", "run", "steps")]
_SIZES = {
    "cuda": ["--encoders", "xlm-r", "--sentences", "96"],
    "cpu": ["--encoders", "tiny", "--sentences", "12", "--runs", "1"],
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument(
        "--out", type=Path, help="the folder for the figures (default: benchmarks/results/DEVICE-check)"
    )
    arguments = parser.parse_args()
    if missing := [name.replace("ruamel", "ruamel.yaml") for name in _NEEDED if find_spec(name) is None]:
        sys.exit(
            f"{sys.executable} lacks {', '.join(missing)}; install them with pip, or run with PYTHON=.venv/bin/python"
        )
    import torch

    device, root = "cuda" if torch.cuda.is_available() else "cpu", Path(__file__).parent.parent
    out = (arguments.out or root / "benchmarks" / "results" / f"{device}-check").absolute()
    steps = (
        ["pytest", "-q", *_TESTS, "-k", "gpu or cuda", f"--junitxml={out / 'tests.xml'}"],
        ["benchmarks", "train", "tag", "--from-config", "--device", device, *_SIZES[device], "--out", str(out)],
    )
    failed = [step[0] for step in steps if subprocess.run([sys.executable, "-m", *step], cwd=root).returncode]
    print(f"The figures of this {device} run are in {out}")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
