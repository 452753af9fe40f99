"""A resumable search. The stored study holds finished trials only, so a crash leaves nothing to mend."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from timbrel.errors import TrainingError
from timbrel.progress import track
from timbrel.records import RunRecord
from timbrel.search.storage import open_study
from timbrel.search.trial import Objective, Search, run_trial

# Importance is a guess with fewer finished trials than this.
MIN_TRIALS_FOR_IMPORTANCE = 4


@dataclass(frozen=True)
class Choice:
    trial: int
    score: float
    values: dict[str, Any]
    """What the final fit changes in the settings as written."""


@dataclass(frozen=True)
class Outcome:
    best: dict[str, Choice]
    """By target."""
    records: list[RunRecord]
    importance: dict[str, float]


def run_search(
    search: Search,
    make_objective: Callable[[], Objective],
    state: Path,
    finished: Callable[[RunRecord], None],
) -> Outcome:
    """Run the trials that the study lacks, passing each new one's record to `finished`."""
    study = open_study(f"{search.experiment}-{search.key}", state)
    trials = _history(study)[: search.settings.trials]
    if missing := range(len(trials), search.settings.trials):
        objective = make_objective()
        for number in track(missing, "search", unit="trial"):
            trial = run_trial(search, objective, trials, number)
            study.add_trial(trial)
            trials.append(trial)
            finished(_record(trial))
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if not complete:
        # The cause may be the machine's, such as memory, so the next run starts afresh.
        optuna.delete_study(study_name=study.study_name, storage=study._storage)
        raise TrainingError(f"All {len(trials)} trials failed. The first: {_record(trials[0]).tags['error']}")
    return Outcome(_best(complete), [_record(trial) for trial in trials], _importance(complete))


def _history(study: optuna.Study) -> list[FrozenTrial]:
    """Two pipelines may both have run a trial; they got the same result."""
    by_number = {trial.user_attrs["number"]: trial for trial in study.trials}
    return [by_number[number] for number in sorted(by_number)]


def _record(trial: FrozenTrial) -> RunRecord:
    return RunRecord(**trial.user_attrs["record"])


def _best(complete: list[FrozenTrial]) -> dict[str, Choice]:
    best: dict[str, Choice] = {}
    for trial in complete:
        number, values, result = (trial.user_attrs[name] for name in ("number", "values", "result"))
        for target, score in result["scores"].items():
            if target not in best or score > best[target].score:
                best[target] = Choice(number, score, values | result["learned"].get(target, {}))
    return best


def _importance(complete: list[FrozenTrial]) -> dict[str, float]:
    size = max(len(trial.params) for trial in complete)
    drawn = [trial for trial in complete if len(trial.params) == size]
    if len(drawn) < MIN_TRIALS_FOR_IMPORTANCE or len({trial.value for trial in drawn}) == 1:
        return {}
    study = optuna.create_study(direction="maximize")
    study.add_trials(drawn)
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
