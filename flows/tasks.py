"""A DVC stage as a Prefect task."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from spanflow.api.flows import Operations, ServiceError, SpanflowError, Workspace, push

# Under a worker no command line has set this, and the run's log would show no progress.
logging.getLogger("spanflow").setLevel(logging.INFO)


def _is_passing_fault(_task: Any, _run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, ServiceError)


def stage_task(name: str, work: Callable[[], Any], operations: Operations) -> Task[[], Any]:
    """A task that is retried when a server is down, and never for bad data. DVC does the caching."""

    def stage() -> Any:
        return work()

    return Task(
        stage,
        name=name.partition("@")[0],
        task_run_name=lambda: name,  # a string would be taken for a template, and a file's name may hold braces
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=operations.retries,
        retry_delay_seconds=operations.retry_seconds,
        retry_condition_fn=_is_passing_fault,
    )


def push_task(workspace: Workspace, operations: Operations) -> Task[[], Any]:
    return stage_task("push", partial(push, workspace), operations)


def error_of(work: Callable[[], Any]) -> SpanflowError | None:
    try:
        work()
    except SpanflowError as error:
        return error
    return None
