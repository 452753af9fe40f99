"""No learned part of the cascade is used outside what it learned from, or kept when it does harm."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from timbrel.audio import conditions, decoding
from timbrel.corpus.demo import generate
from timbrel.features.computing import compute_all
from timbrel.features.feature_set import FeatureSet
from timbrel.models import fusion
from timbrel.models.dense import Design, Networks, initial_weights
from timbrel.models.whitening import Whitening
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.training_set import TrainingSet, utterances

SETTINGS = SpeakerSettings(mixtures=8, copies=1, noise={"copies": 0})


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Training and test clips of 60 generated speakers, each with their own room and microphone."""
    folder = tmp_path_factory.mktemp("crowd")
    generate(folder, speakers=60, sentences=4)
    clips = pd.read_csv(folder / "manifest.csv").query("emotion in ('happy', 'sad')")
    clips = clips.assign(id=clips["file"], session="").reset_index(drop=True)
    channel, found = [("room", 1), ("microphone", 1)], []
    for file, speaker in clips[["file", "speaker"]].to_numpy():
        own = conditions.apply(
            decoding.load(folder / file),
            channel,
            np.random.default_rng(int(speaker[1:])),
            conditions.Sources(),
        )
        found.append(compute_all(SETTINGS.training_views(), own))
    data = Dataset(
        clips, {view: FeatureSet.of(clips["id"], [each[view] for each in found]) for view in found[0]}
    )
    is_test = clips["sentence"] == "t4"
    return TrainingSet.of(data.where(~is_test), SETTINGS, 0), data.where(is_test)


def accuracy(identifier, crowd):
    scores = identifier.scores(utterances(crowd[1], SETTINGS.views()))
    return np.mean(np.array(crowd[0].roster)[scores.argmax(1)] == crowd[1].clips["speaker"])


def lifting_the_worst(inputs):
    """Networks that give the most to whoever has the least evidence."""
    design = Design(inputs=inputs, outputs=1, depth=1, width=1, activation="relu", normalisation="none")
    weights = initial_weights(design, [0, 1])
    weights["weight0"] = torch.zeros_like(weights["weight0"])
    weights["weight0"][..., :3], weights["weight1"][:] = -1, 100
    return Networks(design, weights)


def test_a_large_roster_with_a_channel_for_each_speaker_is_no_worse_for_its_network(crowd):
    cascade = fit_identifier(crowd[0], SETTINGS)
    assert accuracy(cascade, crowd) >= max(0.9, accuracy(cascade.without_network(), crowd) - 0.01)


def test_the_network_cannot_lift_anyone_from_outside_its_candidates():
    evidence = np.random.default_rng(0).normal(size=(200, 60, 4)).astype(np.float32)
    quality, ones = np.zeros((200, 1), np.float32), np.ones(4, np.float32)
    linear = fusion.Fusion(ones, ones, 0.0, np.zeros((2, 1), np.float32))
    winners = replace(linear, networks=lifting_the_worst(5)).scores(evidence, quality).mean(0).argmax(1)
    ranks = np.argsort(np.argsort(-linear.scores(evidence, quality)[0]))[np.arange(200), winners]
    assert 0 < ranks.max() < fusion.NETWORK_CANDIDATES


def test_a_network_that_does_harm_on_held_out_trials_is_dropped(crowd, monkeypatch):
    monkeypatch.setattr(
        fusion.Fusion, "with_networks", lambda self, *_: replace(self, networks=lifting_the_worst(8))
    )
    assert fit_identifier(crowd[0], SETTINGS).fusion.networks is None


def test_the_ripples_weight_is_capped_however_well_it_does_in_one_sitting():
    random = np.random.default_rng(0)
    evidence = random.normal(size=(2000, 10, 4)).astype(np.float32)
    evidence[:1000, 0] += [1, 2, 6, 0]
    trials = fusion.Trials(
        evidence, np.zeros((2000, 1)), np.repeat([0, fusion.NOBODY], 1000), np.zeros(2000, int)
    )
    free, capped = (fusion.Fusion.linear(trials, *kinds).weights[:3] for kinds in (([], []), ([2], [0])))
    assert free[2] / free.sum() > 0.6
    assert capped[[2, 0]] / capped.sum() == pytest.approx(
        [fusion.LIMITED_SHARE, fusion.STEADY_SHARE], abs=1e-3
    )


def test_the_network_cannot_recognise_an_answer_by_its_having_been_added_to_the_shortlist():
    """Where the evidence is useless, the answer is nearly always the weakest of a shortlist's candidates."""
    random = np.random.default_rng(0)

    def trials(count):
        evidence = random.normal(size=(count, 100, 5)).astype(np.float32)
        answers = np.where(np.arange(count) % 2, random.integers(100, size=count), fusion.NOBODY)
        return fusion.Trials(
            evidence, np.zeros((count, 4), np.float32), answers, random.integers(2, size=count)
        )

    learnt, fresh = trials(8000).shortlist(24), trials(500)
    linear = replace(fusion.Fusion.linear(learnt, [], []), weights=np.array([0.02, 0, 0, 0, 0], np.float32))
    design = Design(inputs=0, outputs=1, depth=2, width=32, activation="relu", normalisation="none")
    fitted = linear.with_networks(learnt, design, 0.01, 0, None, lambda *_: None)
    assert (fitted.scores(fresh.evidence, fresh.quality).mean(0).max(1) > 0).mean() < 0.05


def test_approximate_embeddings_give_nearly_the_same_cosines():
    random = torch.Generator().manual_seed(0)
    nuisance = torch.randn(700, 20, generator=random) @ torch.randn(20, 2000, generator=random)
    vectors = nuisance + torch.randn(700, 2000, generator=random)
    whitening = Whitening.fit(vectors, torch.arange(700) % 10, 0)
    exact, approximate = whitening.embed(vectors), whitening.embed(vectors, approximate=True)
    assert (exact @ exact.T - approximate @ exact.T).std() < 0.001
    assert (exact @ exact.T).triu(1).square().mean() < 0.05**2, "the shared directions are suppressed"
