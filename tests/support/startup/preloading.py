"""Spares a test's processes their imports, by forking them from one process that has imported the libraries.

With `pytest --preload`, a new `spanflow` or `dvc` command, stage process or pytest worker hands its arguments,
variables and open files to that server. It then only passes on signals, and ends as the fork does. spanflow and Prefect
are still imported by each. A process of another environment, or with other settings of Python, starts as usual.
"""

import atexit
import contextlib
import fcntl
import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading
from pathlib import Path

FOLDER_VARIABLE = "PRELOADED"
LIBRARIES = (
    "boto3",
    "dvc.cli",
    "dvc.repo",
    "fastapi",
    "great_expectations",
    "httpx",
    "mlflow.pyfunc",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "networkx",
    "onnx",
    "torch._dynamo",
    "transformers.models.auto.modeling_auto",
    "transformers.models.bert.modeling_bert",
    "typer",
    "uvicorn",
)
_PROGRAMS = ("spanflow", "dvc")
_SCRIPTS = ("from spanflow.pipeline.processes import serve", "import sys;exec(eval(sys.stdin.readline()))")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_MOST_FILES = 64
_leaving = threading.Event()


def _setup():
    """What must be alike for a fork of the server to stand for this process."""
    names = sorted(name for name in os.environ if name.startswith("PYTHON") and name != "PYTHONPATH")
    return repr([sys.prefix, [(name, os.environ[name]) for name in names]])


@contextlib.contextmanager
def serving():
    """Processes that start in this block are forked from a server, and wait while that imports."""
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen(64)
        Path(folder, "setup").write_text(_setup())
        # Pipes, because a stream that has once been a file goes on asking for its position.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], start_new_session=True, **pipes) as server:
            listener.close()
            os.environ[FOLDER_VARIABLE] = folder
            try:
                yield
            finally:
                del os.environ[FOLDER_VARIABLE]
                server.terminate()
                if server.wait() > 0:
                    raise RuntimeError(f"the libraries were not preloaded:\n{server.stderr.read().decode()}")


def fork_of(pid):
    """The id of the process that does this one's work."""
    with contextlib.suppress(KeyError, FileNotFoundError):
        return int(Path(os.environ[FOLDER_VARIABLE], str(pid)).read_text())
    return pid


def hand_over():
    """At the start of a process. It returns only if the process must do its own work."""
    script = sys.orig_argv[-1] if sys.argv == ["-c"] else ""
    if not script.startswith(_SCRIPTS) and Path(sys.argv[0]).name not in _PROGRAMS:
        return
    folder, files = os.environ[FOLDER_VARIABLE], []
    for number in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        with contextlib.suppress(OSError):  # the listing's own
            files += [number] * os.get_inheritable(number)
    request = [script, sys.argv, sys.orig_argv, sys.path, str(Path.cwd()), dict(os.environ), files]
    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as answers:
        try:
            if Path(folder, "setup").read_text() != _setup():
                return
            server.connect(f"{folder}/socket")
            socket.send_fds(server, [b"."], files)
            server.sendall(json.dumps(request).encode() + b"\n")
            fork = int(answers.readline())
        except (OSError, ValueError):
            return
        for number in _SIGNALS:
            signal.signal(number, lambda received, _: os.kill(fork, received))
        (record := Path(folder, str(os.getpid()))).write_text(str(fork))
        for number in files:
            os.close(number)
        status = answers.readline()
        record.unlink(missing_ok=True)
    os._exit(int(status)) if status else os.kill(os.getpid(), signal.SIGKILL)


def _accept(listener):
    """Returns in each fork, with the connection to the process that asked for it."""
    import select

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        client, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return client
        client.close()
    os._exit(0)


def _take_over(client):
    """Become the process at the other end. Returns the new connection to it, and its `-c` script if it has one."""
    os.setsid()
    received = socket.recv_fds(client, 1, _MOST_FILES)[1]
    with client.makefile("rb") as request:
        script, sys.argv, sys.orig_argv, sys.path[:], folder, variables, files = json.loads(request.readline())
    received.append(client.detach())
    *moved, connection = [fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, max(files) + 1) for number in received]
    for number in received:
        os.close(number)
    for number, wanted in zip(moved, files, strict=True):
        os.dup2(number, wanted)
        os.close(number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    importlib.reload(sys.modules["huggingface_hub.constants"])  # it reads the variables once
    return connection, script


def _end_with(connection):
    with contextlib.suppress(OSError):
        os.read(connection, 1)
    if not _leaving.is_set():
        os.killpg(0, signal.SIGKILL)


def _serve():
    import runpy

    status = 1

    def leave():
        """Without taking thousands of modules apart."""
        _leaving.set()
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        if connection is not None:
            os.write(connection, b"%d\n" % status)
        os._exit(status)

    connection = None
    atexit.register(leave)  # the first registered is the last to run
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        gc.disable()
        for name in LIBRARIES:
            importlib.import_module(name)
        gc.freeze()
        gc.enable()
        client = _accept(listener)
    connection, script = _take_over(client)
    threading.Thread(target=_end_with, args=[connection], daemon=True).start()
    os.write(connection, b"%d\n" % os.getpid())
    if "WATCH_LOG" in os.environ:
        import connection_watch  # noqa: F401
    try:
        exec(script, {"__name__": "__main__"}) if script else runpy.run_path(sys.argv[0], run_name="__main__")
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise


if __name__ == "__main__":
    _serve()
