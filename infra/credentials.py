"""The servers' passwords and keys, which are generated unless the user has chosen them."""

import os
import secrets
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from dotenv import dotenv_values

from spanflow.files import staged

PREFECT_LOGIN = "PREFECT_SERVER_API_AUTH_STRING"
MLFLOW_PASSWORD = "MLFLOW_AUTH_ADMIN_PASSWORD"


def new_password() -> str:
    return secrets.token_hex(16)


def new_login() -> str:
    return f"admin:{new_password()}"


def new_certificate() -> str:
    """A key and its self-signed certificate, as PEM. SeaweedFS's parts prove to each other that they hold it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=spanflow")
    life = now - timedelta(days=1), now + timedelta(days=36_500)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *life)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (private + certificate.public_bytes(pem)).decode()


def write_private(path: Path, text: str) -> None:
    """No other account can read the file, not even while it is written."""
    path.touch(0o600)
    path.chmod(0o600)  # the new file takes the mode of the one that it replaces
    with staged(path) as draft:
        draft.touch(0o600)
        draft.write_text(text, encoding="utf-8")


def complete_compose_variables(path: Path) -> list[str]:
    """Add each secret that compose.yaml needs to this .env file, unless it or the shell has one, and name them."""
    known = {name: value for each in (dotenv_values(path), os.environ) for name, value in each.items() if value}
    makers: Mapping[str, Callable[[], str]] = {
        **dict.fromkeys(("POSTGRES_PASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), new_password),
        **dict.fromkeys((MLFLOW_PASSWORD, "MLFLOW_FLASK_SERVER_SECRET_KEY", "SPANFLOW_TOKEN"), new_password),
        "MLFLOW_TRACKING_USERNAME": lambda: "admin",
        "MLFLOW_TRACKING_PASSWORD": lambda: known[MLFLOW_PASSWORD],
        PREFECT_LOGIN: new_login,
        "PREFECT_API_AUTH_STRING": lambda: known[PREFECT_LOGIN],
        "S3_SIGNING_KEY": new_password,
        "S3_CERTIFICATE": new_certificate,
    }
    missing = [name for name in makers if name not in known]
    for name in missing:
        known[name] = makers[name]()
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    write_private(path, "".join(f"{line}\n" for line in (*lines, *(f"{name}='{known[name]}'" for name in missing))))
    return missing
