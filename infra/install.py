"""What `make` does before pip installs spanflow: it checks the platform, and picks the build of torch.

It runs before anything is installed, and on a Python that may be too old, so it needs only the standard library.
"""

from __future__ import annotations

import argparse
import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
PLATFORMS = (
    "spanflow needs Python 3.11 or later, on Linux or WSL (x86-64 or ARM64, with glibc 2.28 or later) "
    "or on macOS 14 or later with Apple silicon."
)
_CONSTRAINTS = Path(__file__).parent.parent / "constraints.txt"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version))


def unsupported() -> str | None:
    """Why the pinned torch can't be installed for this Python, if it can't."""
    system, machine = platform.system(), platform.machine()
    if _numbers(platform.python_version()) < (3, 11):
        return f"This is Python {platform.python_version()}. Name a newer one, as in `make run PYTHON=python3.12`."
    if system == "Darwin":
        if machine != "arm64":
            return (
                "This Python is built for Intel Macs. On Apple silicon, install an arm64 Python. "
                "On an Intel Mac, use a Linux container."
            )
        macos = platform.mac_ver()[0]
        return f"This is macOS {macos}. Update it, or use a Linux container." if _numbers(macos) < (14,) else None
    if system != "Linux":
        return f"This is {system}. Use WSL or a Linux container."
    if machine not in ("x86_64", "aarch64") or platform.architecture()[0] != "64bit":
        return f"This is a {platform.architecture()[0]} Python on {machine}."
    library, version = platform.libc_ver()
    if library != "glibc" or _numbers(version) < (2, 28):
        found = f"glibc {version}" if library == "glibc" else "no glibc"
        return f"This Linux has {found}. Use a container of a recent Debian or Ubuntu."
    return None


def has_nvidia_gpu() -> bool:
    """The driver brings nvidia-smi, under WSL too. Without the driver, CUDA's libraries would be of no use."""
    try:
        listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.returncode == 0 and "GPU" in listed.stdout


def _has_torch(version: str) -> bool:
    try:
        return metadata.version("torch").partition("+")[0] == version
    except metadata.PackageNotFoundError:
        return False


def install_torch(build: str, index: str) -> None:
    """Install torch's CPU build where that is the right one. Otherwise leave torch to the install that follows.

    Any build of the pinned version that is there already stays, so one that was installed by hand is kept.
    """
    (version,) = re.findall(r"^torch==(\S+)", _CONSTRAINTS.read_text(encoding="utf-8"), re.MULTILINE)
    if platform.system() != "Linux" or _has_torch(version):
        return
    if build == "cuda" or (build == "auto" and has_nvidia_gpu()):
        print("Installing torch for NVIDIA GPUs, which downloads about 2.7 GB. TORCH=cpu would take 0.2 GB.")
        return
    print("Installing torch for the CPU, which downloads about 0.2 GB. TORCH=cuda is for NVIDIA GPUs.", flush=True)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--retries", "1", f"torch=={version}+cpu"]
    # The sources that pip is set up with go first, since a company's mirror may be all that can be reached.
    for source in ([], ["--index-url", index, "--timeout", "15"]):
        attempt = subprocess.run([*pip, *source], stderr=subprocess.PIPE, text=True, check=False)
        if attempt.returncode == 0:
            return
    failure = f"{attempt.stderr}torch's CPU build could not be had from {index}. TORCH_INDEX names a mirror of it."
    if build == "cpu":
        sys.exit(failure)
    print(f"{failure}\nInstalling the default build instead. It runs on a CPU too, but downloads about 2.7 GB.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("check", "torch"))
    parser.add_argument("--build", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--index", default="")
    options = parser.parse_args(arguments)
    problem = unsupported()
    if problem:
        sys.exit(f"{PLATFORMS}\n{problem}")
    if options.step == "torch":
        install_torch(options.build, options.index or CPU_INDEX)


if __name__ == "__main__":
    main()
