import math

import pytest
import torch

from timbrel.search.study import run_search
from timbrel.search.trial import Search
from timbrel.support.errors import TrainingError
from timbrel.support.records import RunRecord
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.results import SCORE, TrialResult
from timbrel.tasks.settings import Range, SearchSettings
from timbrel.tracking.store import Store

SPACE = {"depth": [1, 2, 3], "width": Range(low=8, high=512, log=True), "dropout": Range(low=0, high=0.9)}


def bowl(settings, callback):
    """Arousal likes little dropout and valence likes much."""
    scores = {"arousal": 1 - settings.dropout, "valence": 2 * settings.dropout - settings.depth / 10}
    for step in range(10):
        callback(step, {SCORE: sum(scores.values()) / 2})
    return TrialResult(scores, {}, {"arousal": {"epochs": 7}})


def search(state, trials, objective=bowl, space=SPACE, key="key", finished=lambda _: None):
    plan = Search(key, AttributeSettings(), space, SearchSettings(trials=trials), 0, "experiment", {})
    return run_search(plan, lambda: objective, state, finished)


def tried(outcome):
    return [(record.params, record.tags["state"]) for record in outcome.records]


def test_an_interrupted_search_resumes_to_the_same_trials(tmp_path):
    calls = []

    def interrupted(settings, callback):
        calls.append(settings)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return bowl(settings, callback)

    with pytest.raises(KeyboardInterrupt):
        search(tmp_path / "a", 14, interrupted)
    resumed = search(tmp_path / "a", 14, interrupted)
    assert len(calls) == 15
    assert tried(resumed) == tried(search(tmp_path / "b", 14))
    assert "pruned" in {state for _, state in tried(resumed)}
    assert set(resumed.importance) == set(SPACE)


def test_more_trials_extend_a_study_and_another_key_starts_afresh(tmp_path):
    new = []
    first = search(tmp_path, 3)
    assert tried(search(tmp_path, 5, finished=new.append))[:3] == tried(first)
    assert [record.name for record in new] == ["trial-03", "trial-04"]
    assert tried(search(tmp_path, 3)) == tried(first)
    search(tmp_path, 2, key="other", finished=new.append)
    assert len(new) == 4


def test_each_target_takes_its_own_best_trial_with_what_it_learned(tmp_path):
    outcome = search(tmp_path, 6)
    dropouts = [params["dropout"] for params, state in tried(outcome) if state == "complete"]
    assert (
        outcome.best["arousal"].values["dropout"] == min(dropouts) < outcome.best["valence"].values["dropout"]
    )
    assert outcome.best["arousal"].values["epochs"] == 7
    assert "epochs" not in outcome.best["valence"].values


def test_the_first_trials_are_the_settings_as_written_on_each_front_end(tmp_path):
    outcome = search(tmp_path, 3, space={"depth": [7, 9], "front_end": ["acoustic", "egemaps"]})
    written = AttributeSettings().flat()
    assert [params for params, _ in tried(outcome)[:2]] == [written, written | {"front_end": "egemaps"}]
    assert outcome.records[2].params["depth"] in (7, 9)


@pytest.mark.parametrize("failure", ["memory", "divergence"])
def test_a_failing_trial_fails_alone_and_all_failing_give_the_reason(tmp_path, failure):
    def fragile(settings, callback):
        if settings.depth != 2:
            return bowl(settings, callback)
        if failure == "memory":
            raise MemoryError("out of memory")
        return TrialResult({"arousal": math.nan}, {})

    outcome = search(tmp_path, 5, fragile)
    assert outcome.records[0].status == "FAILED"
    assert outcome.best["arousal"].values["depth"] != 2
    with pytest.raises(TrainingError, match=r"All 2 trials failed.*(out of memory|diverged)"):
        search(tmp_path, 2, fragile, {"depth": [2]}, "other")
    assert search(tmp_path, 2, bowl, {"depth": [2]}, "other").best


def test_a_passing_lack_of_memory_costs_no_trial(tmp_path):
    def short_of_memory(times):
        failures = iter(range(times))

        def objective(settings, callback):
            if settings == AttributeSettings() and next(failures, None) is not None:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")
            return bowl(settings, callback)

        return objective

    assert tried(search(tmp_path / "once", 3, short_of_memory(1))) == tried(search(tmp_path / "never", 3))
    assert search(tmp_path, 3, short_of_memory(2)).records[0].status == "FAILED"
    assert tried(search(tmp_path, 3)) == tried(search(tmp_path / "never", 3))
    assert search(tmp_path, 3, short_of_memory(2)).records[0].status == "FINISHED"


def test_a_retry_after_every_trial_failed_is_published(untrained):
    def broken(settings, callback):
        raise TrainingError("it diverged")

    def send(record):
        Store(untrained.project).send([RunRecord("key", "experiment", "search"), record])

    with pytest.raises(TrainingError):
        search(untrained.project.state, 6, broken, finished=send)
    outcome = search(untrained.project.state, 6, finished=send)
    store = Store(untrained.project)
    store.send(outcome.records)
    for record in outcome.records:
        run = store.client.get_run(store.run_id(record.key))
        assert (run.info.status, run.data.params["dropout"]) == ("FINISHED", str(record.params["dropout"]))
        assert "error" not in run.data.tags
