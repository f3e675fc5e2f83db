"""What the services of one stack share: a folder, secrets, ports, and the programs on this machine."""

import os
import secrets
import shutil
import socket
from collections.abc import Callable, Mapping
from pathlib import Path

from infra.credentials import new_password
from spanflow.errors import UnavailableError
from spanflow.files import read_versioned, write_versioned

HOST = "127.0.0.1"
TOOLS = Path(__file__).resolve().parent.parent / ".tools"
# Below the range of outgoing connections, one of which could take the port of a stopped service.
_SPARE_PORTS = range(20000, 32000)


class Site:
    """Secrets and ports are chosen when first asked for, and kept."""

    def __init__(self, folder: Path, usual_ports: Mapping[str, int]) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._usual_ports = usual_ports
        # Postgres may run as another user, who must pass through `folder` but not read this.
        self.private = self.folder / "private"
        self.private.mkdir(mode=0o700, exist_ok=True)
        self.private.chmod(0o700)  # a copy or a backup may have lost that
        self._path = self.private / "site.json"
        self._kept = read_versioned(self._path) if self._path.exists() else {"secrets": {}, "ports": {}}

    def secret(self, name: str, make: Callable[[], str] = new_password) -> str:
        if name not in self._kept["secrets"]:
            self._kept["secrets"][name] = make()
            write_versioned(self._path, self._kept)
        return self._kept["secrets"][name]

    def setting(self, variable: str, make: Callable[[], str] = new_password) -> str:
        """A secret that the user may choose by exporting `variable`. The first value is kept for when it is unset."""
        chosen = os.environ.get(variable)
        kept = self.secret(variable, lambda: chosen or make())
        return chosen or kept

    def port(self, name: str) -> int:
        ports = self._kept["ports"]
        if name not in ports:
            port = self._usual_ports.get(name)
            while port is None or port in ports.values() or not is_free(port):
                port = secrets.choice(_SPARE_PORTS)
            ports[name] = port
            write_versioned(self._path, self._kept)
        return ports[name]

    def url(self, name: str) -> str:
        return f"http://{HOST}:{self.port(name)}"


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def program(name: str) -> Path:
    """A program from .tools/, from Debian's folder for the newest Postgres, or from PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name), reverse=True)
    for folder in (*TOOLS.glob("*/bin"), *debian, None):
        if found := shutil.which(name, path=folder):
            return Path(found)
    raise UnavailableError(f"{name} is not installed; run infra/install-tools.sh, or put it on PATH")
