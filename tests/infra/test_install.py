"""The check before pip, and the choice of torch's build, with the real pip against an index on this machine."""

import os
import platform
import shutil
import subprocess
import sys
import threading
import venv
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path

import pip
import pytest

from infra import install

ROOT = Path(__file__).parents[2]
PINNED = version("torch").partition("+")[0]
LINUX = {
    "python_version": "3.11.9",
    "system": "Linux",
    "machine": "x86_64",
    "architecture": ("64bit", "ELF"),
    "libc_ver": ("glibc", "2.28"),
}
MAC = LINUX | {"system": "Darwin", "machine": "arm64", "libc_ver": ("", ""), "mac_ver": ("14.0", (), "arm64")}

on_linux = pytest.mark.skipif(platform.system() != "Linux", reason="only Linux has two builds of torch")


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        (LINUX, None),
        (LINUX | {"machine": "aarch64", "python_version": "3.13.0rc1"}, None),
        (MAC, None),
        (MAC | {"mac_ver": ("26.1", (), "arm64")}, None),
        (MAC | {"machine": "x86_64"}, "Intel Macs"),
        (MAC | {"mac_ver": ("13.7.1", (), "arm64")}, "macOS 13.7.1"),
        (MAC | {"python_version": "3.9.6"}, "Python 3.9.6"),
        (LINUX | {"libc_ver": ("glibc", "2.17")}, "glibc 2.17"),
        (LINUX | {"libc_ver": ("", "")}, "no glibc"),
        (LINUX | {"machine": "aarch64", "architecture": ("32bit", "ELF")}, "32bit"),
        (LINUX | {"system": "Windows"}, "WSL"),
    ],
)
def test_a_platform_without_the_pinned_torch_is_refused_with_its_cause(monkeypatch, machine, cause):
    for name, value in machine.items():
        monkeypatch.setattr(platform, name, lambda value=value: value)
    if cause is None:
        install.main(["check"])
    else:
        with pytest.raises(SystemExit, match=f"macOS 14 or later.*\n.*{cause}"):
            install.main(["check"])


def test_make_checks_the_platform_before_it_makes_anything(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "infra", tmp_path / "infra")
    (tmp_path / "sitecustomize.py").write_text("import platform\nplatform.system = lambda: 'Plan 9'\n")
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path), "PIP_NO_INDEX": "1"}
    command = ["make", "run", f"PYTHON={sys.executable}"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode
    assert "This is Plan 9" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """An address under which `cpu` has an empty wheel by the name of torch's CPU build, and `other` has nothing."""
    root = tmp_path_factory.mktemp("index")
    (root / "cpu/torch").mkdir(parents=True)
    with zipfile.ZipFile(root / f"cpu/torch/torch-{PINNED}+cpu-py3-none-any.whl", "w") as wheel:
        about = f"torch-{PINNED}+cpu.dist-info"
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {PINNED}+cpu\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def step(tmp_path, index):
    """Runs the torch step in a new environment. Gives its outcome and whether the CPU build is then installed."""
    venv.create(tmp_path / "venv", symlinks=True)
    (tmp_path / "pip").symlink_to(Path(pip.__file__).parent)

    def run(*, build="auto", own="other", torch="cpu", gpus=None):
        if gpus:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{gpus}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        settings = {"INDEX_URL": f"{index}/{own}", "CONFIG_FILE": os.devnull, "DISABLE_PIP_VERSION_CHECK": "1"}
        environment = {f"PIP_{name}": value for name, value in (settings | {"NO_CACHE_DIR": "1"}).items()}
        options = ["--build", build, "--index", f"{index}/{torch}"]
        done = subprocess.run(
            [tmp_path / "venv/bin/python", "-m", "infra.install", "torch", *options],
            cwd=ROOT,
            env=environment | {"PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        return done, any(tmp_path.glob("venv/lib/*/site-packages/torch-*+cpu.dist-info"))

    return run


@on_linux
@pytest.mark.parametrize("sources", [{"gpus": "echo 'no GPU driver'; exit 9"}, {"own": "cpu", "torch": "other"}])
def test_without_a_gpu_the_cpu_build_is_installed_once_and_visibly(step, sources):
    done, installed = step(**sources)
    assert (done.returncode, installed, done.stderr) == (0, True, "")
    assert "Downloading" in done.stdout
    assert step(**sources)[0].stdout == ""


@on_linux
@pytest.mark.parametrize("choice", [{"build": "cuda"}, {"gpus": "echo 'GPU 0: Tesla T4'"}])
def test_for_a_gpu_the_default_build_is_announced_with_its_size(step, choice):
    done, installed = step(**choice)
    assert (done.returncode, installed) == (0, False)
    assert "2.7 GB" in done.stdout


@on_linux
@pytest.mark.parametrize(("build", "status", "said"), [("auto", 0, "default build instead"), ("cpu", 1, "TORCH_INDEX")])
def test_an_index_that_fails_leaves_the_default_build_unless_the_cpu_build_was_asked_for(step, build, status, said):
    done, installed = step(build=build, torch="other")
    assert (done.returncode, installed) == (status, False)
    assert said in done.stdout + done.stderr
