"""What Flower learns of a task, read with Celery's own model of events."""

from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from celery.events import Event
from celery.events.state import State

from kubeferry.core.errors import KubeferryError, NotReadyYet
from workers.runtime.task_result import TaskResult, TaskState
from workers.task_events import TaskEvents

TASK = SimpleNamespace(name="task", request=SimpleNamespace(id="id"), send_events=True)
URL, MASKED = "https://user:hunter2@git.invalid", "https://***@git.invalid"


@pytest.fixture
def flower():
    state, events = State(), TaskEvents()

    def send(name, **fields):
        state.event(Event(name, hostname="worker", local_received=1, clock=1, **fields))

    events.attach(SimpleNamespace(event_dispatcher=SimpleNamespace(send=send, groups={"task"})))
    send("task-started", uuid="id")
    return SimpleNamespace(run=events.run, task=state.tasks["id"])


def test_a_success_is_shown_masked(flower):
    flower.run(TASK, lambda: TaskResult(URL))
    assert (flower.task.state, flower.task.result) == ("SUCCESS", repr(MASKED))


@pytest.mark.parametrize("state", TaskState)
def test_a_task_is_started_until_its_last_write_ends(flower, state):
    result = Future()
    flower.run(TASK, lambda: result)
    assert flower.task.state == "STARTED"
    result.set_result(TaskResult(URL, state))
    assert flower.task.state == state.name
    assert MASKED in (flower.task.exception or flower.task.result)


@pytest.mark.parametrize(
    ("error", "state", "shown"),
    [
        (KubeferryError(URL), "FAILURE", MASKED),
        (NotReadyYet(URL), "WAITING", repr(MASKED)),
        (KeyError("hunter2"), "FAILURE", "a bug in kubeferry (KeyError); see the worker's log"),
    ],
)
def test_an_error_is_shown_masked_and_without_a_traceback(flower, caplog, error, state, shown):
    def work():
        raise error

    flower.run(TASK, work)
    task = flower.task
    assert (task.state, task.exception or task.result, task.traceback) == (state, shown, None)
    assert "Traceback" not in caplog.text


def test_a_hidden_task_sends_no_event(flower):
    hidden = SimpleNamespace(**vars(TASK) | {"send_events": False})
    flower.run(hidden, lambda: TaskResult("failed", TaskState.FAILURE))
    assert flower.task.state == "STARTED"
