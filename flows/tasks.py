"""A DVC stage as a Prefect task."""

from collections.abc import Callable
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from spanflow.errors import ServiceError
from spanflow.settings.operations import Operations


def _is_passing_fault(_task: Any, _run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, ServiceError)


def stage_task(name: str, work: Callable[[], Any], operations: Operations) -> Task[[], Any]:
    """A task that is retried when a server is down, and never for bad data. DVC does the caching."""

    def stage() -> Any:
        return work()

    return task(
        stage,
        name=name.partition("@")[0],
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=operations.retries,
        retry_delay_seconds=operations.retry_seconds,
        retry_condition_fn=_is_passing_fault,
    )
