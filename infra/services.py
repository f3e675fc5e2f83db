"""How each service starts as a plain process, how to tell that it is ready, and what its clients set."""

import os
import pwd
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, ClassVar

import boto3
import httpx
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from infra.credentials import MLFLOW_PASSWORD, PREFECT_LOGIN, new_certificate, new_login, write_private
from infra.processes import Launch
from infra.site import HOST, Site, program
from spanflow.errors import SpanflowError
from spanflow.settings.operations import Operations

BUCKET = "spanflow"
_MLFLOW_ACCOUNTS = Path(__file__).resolve().with_name("mlflow-auth.ini")


class Service:
    needs: ClassVar[tuple[str, ...]] = ()
    stop_signal = signal.SIGTERM

    def __init__(self, site: Site) -> None:
        self.site = site

    def launch(self) -> Launch:
        raise NotImplementedError

    def ready(self) -> bool:
        raise NotImplementedError

    def client_environment(self) -> dict[str, str]:
        return {}


class Postgres(Service):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def launch(self) -> Launch:
        data = self.site.folder / "postgres" / "data"
        if not data.exists():
            self._create(data)
        address = ["-h", HOST, "-p", str(self.site.port("postgres")), "-k", ""]
        return Launch([program("postgres"), "-D", data.resolve(), *address], account=_postgres_account())

    def ready(self) -> bool:
        options = f"-q -h {HOST} -p {self.site.port('postgres')} -U spanflow -d postgres"
        return subprocess.run([program("pg_isready"), *options.split()]).returncode == 0

    def url(self, driver: str, database: str) -> str:
        login = f"spanflow:{self.site.secret('postgres')}"
        return f"postgresql+{driver}://{login}@{HOST}:{self.site.port('postgres')}/{database}"

    def _create(self, data: Path) -> None:
        initdb, home = program("initdb"), _postgres_home(data.parent)
        draft, password = home / f"draft-{os.getpid()}", home / "password"
        password.write_text(self.site.secret("postgres"))
        options = ["--username=spanflow", f"--pwfile={password}", "--auth=scram-sha-256", "-E", "UTF8", "--locale=C"]
        _run_as_postgres([initdb, "-D", draft, *options])
        databases = Path(__file__).with_name("databases.sql").read_text()
        _run_as_postgres([program("postgres"), "--single", "-D", draft, "postgres"], databases)
        password.unlink()
        draft.rename(data)


class S3(Service):
    def launch(self) -> Launch:
        data = self.site.private / "s3"
        data.mkdir(exist_ok=True)
        ports = [f"-s3.port={self.site.port('s3')}", f"-s3.port.grpc={self.site.port('s3.grpc')}"]
        for part in ("master", "volume", "filer"):
            ports += [f"-{part}.port={self.site.port(part)}", f"-{part}.port.grpc={self.site.port(f'{part}.grpc')}"]
        options = (
            f"-ip={HOST} -ip.bind={HOST} -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024 "
            "-volume.max=0 -volume.preStopSeconds=0 -s3 -s3.port.iceberg=0 -disableHttp "
            # By default these are in /tmp, where one that another user left behind stops the server.
            "-s3.localSocket=s3.sock -filer.localSocket=filer.sock"
        )
        # SeaweedFS takes its one account from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
        environment = self.client_environment() | self._inner_locks()
        # The mask is for its files, and for the sockets that it makes in /tmp, which ask for no key.
        return Launch([program("weed"), "server", f"-dir={data}", *options.split(), *ports], environment, umask=0o077)

    def _inner_locks(self) -> dict[str, str]:
        """Only the S3 port checks the account. The others would let anyone on this machine read and write the bucket.

        So gRPC needs a certificate, a volume's data needs a signed request, and -disableHttp closes the rest.
        """
        certificate = self.site.private / "s3.pem"
        write_private(certificate, self.site.secret("s3.certificate", new_certificate))
        signed = ("SIGNING", "SIGNING_READ", "FILER_SIGNING", "FILER_SIGNING_READ")
        parts = ("MASTER", "VOLUME", "FILER", "S3", "CLIENT")
        return {
            **{f"WEED_JWT_{use}_KEY": self.site.secret("s3.signing") for use in signed},
            **{f"WEED_GRPC_{part}_{file}": str(certificate) for part in parts for file in ("CERT", "KEY")},
            "WEED_GRPC_CA": str(certificate),
        }

    def ready(self) -> bool:
        """Ready means that a write works, which is some time after the port opens."""
        client = boto3.client(
            "s3",
            endpoint_url=self.site.url("s3"),
            region_name="us-east-1",
            aws_access_key_id=self.site.secret("s3.key"),
            aws_secret_access_key=self.site.secret("s3.secret"),
            config=Config(retries={"total_max_attempts": 1}),
        )
        try:
            if not any(bucket["Name"] == BUCKET for bucket in client.list_buckets()["Buckets"]):
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(4096))
            client.delete_object(Bucket=BUCKET, Key="ready")
        except (BotoCoreError, ClientError):
            return False
        return True

    def client_environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.site.url("s3"),
            "AWS_ACCESS_KEY_ID": self.site.secret("s3.key"),
            "AWS_SECRET_ACCESS_KEY": self.site.secret("s3.secret"),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


class MLflow(Service):
    needs = ("postgres", "s3")

    def launch(self) -> Launch:
        options = f"--host {HOST} --port {self.site.port('mlflow')} --workers 1 --no-serve-artifacts"
        environment = {
            MLFLOW_PASSWORD: self.site.setting(MLFLOW_PASSWORD),
            "MLFLOW_FLASK_SERVER_SECRET_KEY": self.site.setting("MLFLOW_FLASK_SERVER_SECRET_KEY"),
            "MLFLOW_AUTH_CONFIG_PATH": os.environ.get("MLFLOW_AUTH_CONFIG_PATH") or str(_MLFLOW_ACCOUNTS),
            "MLFLOW_BACKEND_STORE_URI": Postgres(self.site).url("psycopg2", "mlflow"),
            "MLFLOW_DEFAULT_ARTIFACT_ROOT": f"s3://{BUCKET}/mlflow",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        command = [sys.executable, "-m", "mlflow", "server", *options.split(), "--app-name", "basic-auth"]
        return Launch(command, environment | S3(self.site).client_environment())

    def ready(self) -> bool:
        if not _answers(f"{self.site.url('mlflow')}/health"):
            return False
        address = f"{self.site.url('mlflow')}/api/2.0/mlflow/experiments/get?experiment_id=0"
        if httpx.get(address, auth=self._login(), timeout=120, trust_env=False).status_code == 401:
            raise SpanflowError(
                "MLflow refuses the stack's password, as it keeps the one that its accounts were made with or were "
                f"given later. Export that as {MLFLOW_PASSWORD}, or unset the variable to use the generated one"
            )
        return True

    def client_environment(self) -> dict[str, str]:
        name, password = self._login()
        login = {"MLFLOW_TRACKING_USERNAME": name, "MLFLOW_TRACKING_PASSWORD": password}
        return {"MLFLOW_TRACKING_URI": self.site.url("mlflow"), **login}

    def _login(self) -> tuple[str, str]:
        """Who chose the server's password may choose the clients' account too. Otherwise that is another server's."""
        chosen = os.environ if os.environ.get(MLFLOW_PASSWORD) else {}
        password = chosen.get("MLFLOW_TRACKING_PASSWORD") or self.site.setting(MLFLOW_PASSWORD)
        return chosen.get("MLFLOW_TRACKING_USERNAME") or "admin", password


class Prefect(Service):
    needs = ("postgres",)

    def launch(self) -> Launch:
        options = f"--no-prompt server start --host {HOST} --port {self.site.port('prefect')}"
        environment = {
            "PREFECT_HOME": str(self.site.private / "prefect"),
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": Postgres(self.site).url("asyncpg", "prefect"),
            PREFECT_LOGIN: self.site.setting(PREFECT_LOGIN, new_login),
            # Its own page calls it at the address that the page came from, so no other origin needs to.
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": self.site.url("prefect"),
        }
        return Launch([sys.executable, "-m", "prefect", *options.split()], environment | self.client_environment())

    def ready(self) -> bool:
        return _answers(f"{self.site.url('prefect')}/api/health")

    def client_environment(self) -> dict[str, str]:
        login = self.site.setting(PREFECT_LOGIN, new_login)
        return {"PREFECT_API_URL": f"{self.site.url('prefect')}/api", "PREFECT_API_AUTH_STRING": login}


class Worker(Service):
    needs = ("s3", "mlflow", "prefect")

    def launch(self) -> Launch:
        # Unlike `prefect work-pool create`, this makes the pool without fetching anything.
        options = f"worker start --pool {Operations().work_pool} --type process --install-policy never"
        environment = {
            "PREFECT_HOME": str(self.site.private / "worker"),
            "PREFECT_WORKER_WEBSERVER_HOST": HOST,
            "PREFECT_WORKER_WEBSERVER_PORT": str(self.site.port("worker")),
        }
        for name in self.needs:
            environment |= SERVICES[name](self.site).client_environment()
        return Launch([sys.executable, "-m", "prefect", *options.split(), "--with-healthcheck"], environment)

    def ready(self) -> bool:
        return _answers(f"{self.site.url('worker')}/health")


# Each comes after those that it needs.
SERVICES: dict[str, type[Service]] = {
    "postgres": Postgres,
    "s3": S3,
    "mlflow": MLflow,
    "prefect": Prefect,
    "worker": Worker,
}


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def _postgres_account() -> dict[str, Any]:
    """Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    accounts = {account.pw_name: account for account in pwd.getpwall()}
    account = accounts.get("postgres") or accounts["nobody"]
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _postgres_home(wanted: Path) -> Path:
    """Make a folder that Postgres owns. If its account can't reach `wanted`, as under /root, that becomes a link."""
    account = _postgres_account()
    if account and not all(parent.stat().st_mode & stat.S_IXOTH for parent in wanted.parents):
        wanted.unlink(missing_ok=True)
        wanted.symlink_to(tempfile.mkdtemp(prefix="spanflow-postgres-", dir="/var/tmp"))
    wanted.mkdir(mode=0o700, exist_ok=True)
    if account:
        os.chown(wanted, account["user"], account["group"])
    return wanted.resolve()


def _run_as_postgres(command: list[str | Path], given: str = "") -> None:
    done = subprocess.run(command, input=given, capture_output=True, text=True, cwd="/", **_postgres_account())
    if done.returncode:
        raise SpanflowError(f"{command[0]} failed: {done.stderr}")
