"""spanflow installed outside the checkout, in an environment that borrows this one's other packages."""

import site
import subprocess
import sys
import venv

from tests.conftest import ROOT
from tests.support.workspaces import command


def install(folder, requirement):
    """The new environment's folder of programs."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    # A path in a .pth file is added without reading its own .pth files, so the checkout stays out of sight.
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    pip = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    command(folder, "python", *pip, requirement, binaries=folder / "bin")
    found = command(folder, "python", "-c", "import spanflow; print(spanflow.__file__)", binaries=folder / "bin")
    assert found.stdout.startswith(str(folder))
    return folder / "bin"


def install_wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    return install(folder / "venv", next(folder.glob("*.whl")))
