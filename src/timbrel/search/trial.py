"""Running one trial. It depends only on earlier trials, so a resumed search equals an uninterrupted one."""

import json
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from pydantic import ValidationError

from timbrel.support.errors import TrainingError
from timbrel.support.files import hash_json
from timbrel.support.records import STORED_RUN, RunRecord, measured
from timbrel.support.schema import Record, plain
from timbrel.tasks.results import SCORE, Callback, TrialResult
from timbrel.tasks.settings import Dimension, ModelSettings, Range, SearchSettings

Objective = Callable[[Any, Callback], TrialResult]

STORED_RESULT = Record(TrialResult, plain("scores metrics learned"))

# PyTorch reports a failed allocation as a RuntimeError; two choices may also be invalid together.
TRIAL_FAILURES = (TrainingError, MemoryError, RuntimeError, ArithmeticError, ValidationError)


@dataclass(frozen=True)
class Search:
    key: str
    """A hash of the data, code and settings. When it changes, earlier trials no longer apply."""
    start: ModelSettings
    space: Mapping[str, Dimension]
    settings: SearchSettings
    seed: int
    experiment: str
    tags: dict[str, str]


def run_trial(
    search: Search, objective: Objective, history: Sequence[FrozenTrial], number: int
) -> FrozenTrial:
    study = _study_so_far(search, history, number)
    written = search.start.flat()
    distributions = {
        path: _distribution(dimension, written[path]) for path, dimension in search.space.items()
    }
    if (fixed := _fixed_values(search, number)) is not None:
        distributions = {path: distributions[path] for path in fixed}
        study.enqueue_trial(fixed)
    trial = study.ask(distributions)
    params = {path: _decoded(value, search.space[path]) for path, value in trial.params.items()}
    record = RunRecord("", search.experiment, f"trial-{number:02}", search.key)
    record.params, record.tags = written | params, search.tags | {"kind": "trial"}

    record.curves[SCORE] = []  # MLflow's compare view opens on the first metric

    def callback(step: int, values: Mapping[str, float]) -> None:
        record.observe(step, values)
        if SCORE in values:
            trial.report(_finite(values[SCORE]), step)
            if trial.should_prune():
                raise optuna.TrialPruned

    state, score = TrialState.COMPLETE, None
    with measured(record):
        try:
            result = objective(search.start.changed(params), callback)
            score = _finite(statistics.fmean(result.scores.values()))
            record.metrics |= result.metrics | {SCORE: score}
            trial.set_user_attr("result", STORED_RESULT.write(result))
        except optuna.TrialPruned:
            state = TrialState.PRUNED
        except TRIAL_FAILURES as error:
            state, record.status = TrialState.FAIL, "FAILED"
            text = str(error) or type(error).__name__
            record.tags["error"] = f"out of memory ({text})" if isinstance(error, MemoryError) else text
    record.curves = {name: curve for name, curve in record.curves.items() if curve}
    record.tags["state"] = state.name.lower()
    # A repeated trial may draw other values or end in another state, and is then logged as another run.
    record.key = f"{search.key}/{number}/{hash_json([params, state.name])[:8]}"
    for name, value in {"number": number, "values": params, "record": STORED_RUN.write(record)}.items():
        trial.set_user_attr(name, value)
    return study.tell(trial, score, state)


def _study_so_far(search: Search, history: Sequence[FrozenTrial], number: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warm_up = search.settings.random_trials
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=warm_up, seed=search.seed + number),
        pruner=optuna.pruners.MedianPruner(warm_up, n_warmup_steps=_warm_up_steps(history))
        if search.settings.prune
        else optuna.pruners.NopPruner(),
    )
    study.add_trials(history)
    return study


def _warm_up_steps(history: Sequence[FrozenTrial]) -> int:
    """The steps before a trial may be pruned, which are a third of the median completed trial's.

    Deep networks start slowly, and a fixed number would not do because tasks count steps in their own units.
    """
    lengths = [trial.last_step for trial in history if trial.state == TrialState.COMPLETE and trial.last_step]
    return int(statistics.median(lengths) / 3) if lengths else 0


def _fixed_values(search: Search, number: int) -> dict[str, Any] | None:
    """The values of one of the first trials, or None for a later trial, whose values are sampled.

    The first trials use the settings in `params.yaml`, once with each front end, to compare them fairly.
    """
    front_ends = search.space.get("front_end")
    first = [{"front_end": name} for name in front_ends] if isinstance(front_ends, list) else [{}]
    if number >= len(first):
        return None
    written = search.start.flat() | first[number]
    return {
        path: _encoded(written[path])
        for path, dimension in search.space.items()
        if _contains(dimension, written[path])
    }


def _contains(dimension: Dimension, value: Any) -> bool:
    if isinstance(dimension, Range):
        return value is not None and dimension.low <= value <= dimension.high
    return value in dimension


def _distribution(dimension: Dimension, written: Any) -> BaseDistribution:
    if not isinstance(dimension, Range):
        return CategoricalDistribution([_encoded(choice) for choice in dimension])
    if isinstance(dimension.low + dimension.high if written is None else written, int):
        return IntDistribution(int(dimension.low), int(dimension.high), dimension.log)
    return FloatDistribution(dimension.low, dimension.high, dimension.log)


def _encoded(choice: Any) -> Any:
    """Optuna stores only scalars, and some settings are lists."""
    return json.dumps(choice) if isinstance(choice, list) else choice


def _decoded(value: Any, dimension: Dimension) -> Any:
    return value if isinstance(dimension, Range) else next(c for c in dimension if _encoded(c) == value)


def _finite(score: float) -> float:
    if not math.isfinite(score):
        raise TrainingError("training diverged. Lower the learning rate.")
    return score
