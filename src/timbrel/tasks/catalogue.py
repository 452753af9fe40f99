"""The tasks by name. Parameters, commands, stages and prediction columns all follow this list."""

from typing import Any

from timbrel.support.errors import SettingsError
from timbrel.tasks.attributes.task import ATTRIBUTES
from timbrel.tasks.contract import Target, Task
from timbrel.tasks.emotion.task import EMOTION
from timbrel.tasks.speaker.task import SPEAKER

_LISTED: list[Task[Any, Any]] = [ATTRIBUTES, EMOTION, SPEAKER]
TASKS = {task.name: task for task in _LISTED}


def get_task(name: str) -> Task[Any, Any]:
    if name not in TASKS:
        raise SettingsError(f"There is no task {name!r}. The tasks are: {', '.join(TASKS)}.")
    return TASKS[name]


def task_of(target: str) -> Task[Any, Any] | None:
    return next((task for task in TASKS.values() if target in task.targets), None)


def all_targets() -> list[Target]:
    return [target for task in TASKS.values() for target in task.targets.values()]
