"""A resumable search, on one machine or several."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState

from timbrel.search.choice import choose
from timbrel.search.storage import StoredStudy
from timbrel.search.trial import Objective, Search, run_trial
from timbrel.support.errors import TrainingError, is_out_of_memory
from timbrel.support.parallel import on_workers, worker_count
from timbrel.support.progress import track
from timbrel.support.records import STORED_RUN, RunRecord
from timbrel.tasks.results import Choice

# Parameter importance is unreliable with fewer completed trials than this.
MIN_TRIALS_FOR_IMPORTANCE = 4

# Each process keeps the current search's objective, and with it the scalers and statistics that trials share.
_objectives: dict[str, Objective] = {}


@dataclass(frozen=True)
class Outcome:
    best: dict[str, Choice]
    """The chosen trial of each target."""
    records: list[RunRecord]
    importance: dict[str, float]


def run_search(
    search: Search,
    make_objective: Callable[[], Objective],
    state: Path,
    finished: Callable[[RunRecord], None],
) -> Outcome:
    """Run the trials that the study lacks, passing each new one's record to `finished`."""
    study = StoredStudy(f"{search.experiment}-{search.key}", state)
    wanted = search.settings.trials
    trials = study.trials()[:wanted]
    with track(None, "search", wanted - len(trials), "trial") as bar:
        while len(trials) < wanted:
            # Trials that run together cannot learn from each other, so no more run than there are workers.
            numbers = range(len(trials), min(len(trials) + worker_count(), wanted))
            for trial in on_workers(partial(_run, search, make_objective, tuple(trials)), numbers):
                study.add(trial)
                trials.append(trial)
                finished(_record(trial))
                bar.update()
    # Another program may have held the memory briefly, so trials that ran out of memory are run again.
    for number in [number for number, trial in enumerate(trials) if _lacked_memory(trial)]:
        (trial,) = on_workers(partial(_run, search, make_objective, tuple(trials[:number])), [number])
        if not _lacked_memory(trial):
            study.add(trial)
            trials[number] = trial
            finished(_record(trial))
    _objectives.clear()
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if not complete:
        # The cause may be temporary, such as a lack of memory, so the next run starts a new study.
        study.delete()
        first_error = _record(trials[0]).tags["error"]
        raise TrainingError(f"All {len(trials)} trials failed. The first one's error was: {first_error}")
    best = choose(complete, search.start.flat().get("front_end"))
    return Outcome(best, [_record(trial) for trial in trials], _importance(complete))


def _run(
    search: Search, make_objective: Callable[[], Objective], history: Sequence[FrozenTrial], number: int
) -> FrozenTrial:
    if search.key not in _objectives:
        _objectives.clear()
        _objectives[search.key] = make_objective()
    return run_trial(search, _objectives[search.key], history, number)


def _record(trial: FrozenTrial) -> RunRecord:
    return STORED_RUN.read(trial.user_attrs["record"])


def _lacked_memory(trial: FrozenTrial) -> bool:
    return is_out_of_memory(_record(trial).tags.get("error", ""))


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
