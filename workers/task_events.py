"""Tells Flower how each task ended.

Celery knows only tasks that return and tasks that raise, and sends an exception's unmasked
traceback. So every task returns, and its last event is sent from here instead of by Celery.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from celery.worker.request import Request

from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.telemetry.redaction import mask
from workers.runtime.task_result import TaskResult, TaskState

log = logging.getLogger(__name__)

# Flower shows no more of a result than this many characters. The summary of a whole batch fits.
_RESULT_SIZE = 10_000

#: A future, if the task's writes are still running. Flower shows it as started until they end.
Returned = TaskResult | Future[TaskResult]


class TaskRequest(Request):  # type: ignore[misc]
    """Keeps Celery from reporting a success just because the task has returned."""

    def send_event(self, type: str, **fields: Any) -> None:
        if type != "task-succeeded":
            super().send_event(type, **fields)


class TaskEvents:
    def __init__(self) -> None:
        self._consumer: Any = None

    def attach(self, sender: Any, **_: Any) -> None:
        """Handles `worker_ready`."""
        self._consumer = sender

    def run(self, task: Any, work: Callable[[], Returned]) -> None:
        """Does the work of a bound task."""
        task_id, started = task.request.id, time.monotonic()
        result = _result_of(task.name, work)
        if not task.send_events:
            return
        if isinstance(result, Future):
            result.add_done_callback(lambda done: self._send(task_id, started, done.result()))
        else:
            self._send(task_id, started, result)

    def _send(self, task_id: str, started: float, result: TaskResult) -> None:
        # The consumer has no dispatcher while it reconnects to Redis.
        if not (dispatcher := self._consumer and self._consumer.event_dispatcher):
            return
        # The dispatcher drops tasks' events until a Flower asks for them.
        if dispatcher.groups and "task" not in dispatcher.groups:
            return
        summary = mask(result.summary)[:_RESULT_SIZE]
        if result.state is TaskState.FAILURE:
            dispatcher.send("task-failed", uuid=task_id, exception=summary)
        else:
            # Celery has no event `task-waiting`, so it takes the event's name for the state.
            event = "task-waiting" if result.state is TaskState.WAITING else "task-succeeded"
            runtime = time.monotonic() - started
            dispatcher.send(event, uuid=task_id, result=repr(summary), runtime=runtime)


def _result_of(name: str, work: Callable[[], Returned]) -> Returned:
    try:
        return work()
    except NotReadyYet as error:
        return TaskResult(str(error), TaskState.WAITING)
    except KubeferryError as error:
        return TaskResult(str(error), TaskState.FAILURE)
    except Exception as error:
        log.error("%s: a bug in kubeferry: %r", name, error)
        # Only the type is passed on, because an unforeseen message could quote a Secret.
        summary = f"a bug in kubeferry ({type(error).__name__}); see the worker's log"
        return TaskResult(summary, TaskState.FAILURE)
