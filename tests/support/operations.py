"""What the integration tests watch a run with: its connections, and the Prefect server's view of it."""

import os

import httpx

from tests.support.stack import wait_for

ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Connections:
    """Those of every Python process started from now on. It sees Python's sockets, not those of native code."""

    def __init__(self, log, monkeypatch):
        self.log = log
        monkeypatch.setenv("WATCH_LOG", str(log))
        # Offline mode would hide a request for the hub, and a proxy on loopback any request at all.
        for name in list(os.environ):
            if name.upper().endswith(("_OFFLINE", "_PROXY")) or name == "HF_ENDPOINT":
                monkeypatch.delenv(name)

    def of_kind(self, kind):
        """`process`, `local` or `outside`."""
        return [line for line in self.log.read_text().splitlines() if line.startswith(kind)]


class PrefectApi:
    def __init__(self):
        login = (
            tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":")) if "PREFECT_API_AUTH_STRING" in os.environ else None
        )
        self._client = httpx.Client(base_url=os.environ["PREFECT_API_URL"], auth=login, timeout=120, trust_env=False)

    def post(self, path, **body):
        return self._client.post(path, json=body).raise_for_status().json()

    def deployments(self):
        return {each["name"]: each for each in self.post("/deployments/filter")}

    def start(self, name):
        return self.post(f"/deployments/{self.deployments()[name]['id']}/create_flow_run")["id"]

    def cancel(self, run):
        self.post(f"/flow_runs/{run}/set_state", state={"type": "CANCELLING"})

    def fired(self):
        """The runs that a schedule started and that have ended, oldest first. One that met a busy deployment never
        started."""
        wanted = {"tags": {"all_": ["auto-scheduled"]}, "state": {"type": {"any_": ENDED}}}
        runs = self.post("/flow_runs/filter", flow_runs=wanted, sort="EXPECTED_START_TIME_ASC")
        return [run["id"] for run in runs if run["state_type"] != "CANCELLED"]

    def wait_until_idle(self):
        busy = {"state": {"type": {"not_any_": ENDED}}}
        wait_for(lambda: not self.post("/flow_runs/count", flow_runs=busy), "every run to end", seconds=1800, pause=2)

    def state(self, run):
        return self._client.get(f"/flow_runs/{run}").raise_for_status().json()["state"]

    def expect(self, run, ending):
        """Wait for the run to end in that state, and return the state's message."""
        wait_for(lambda: self.state(run)["type"] in ENDED, "the run to end", seconds=1800, pause=2)
        state = self.state(run)
        assert state["type"] == ending, f"{state['message']}\n{self.log(run)}"
        return state["message"]

    def log(self, run):
        lines = self.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})
        return "\n".join(line["message"] for line in lines)

    def tasks(self, run):
        """Each task's name, and how often it was tried."""
        found = self.post("/task_runs/filter", flow_runs={"id": {"any_": [run]}})
        return {task["name"]: task["run_count"] for task in found}

    def summary(self, run):
        [artifact] = self.post(
            "/artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}, "type": {"any_": ["markdown"]}}
        )
        return artifact["data"]
