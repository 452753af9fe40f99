"""These need only PyTorch, NumPy, SciPy, scikit-learn and pytest."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from timbrel.metrics.scores import ccc
from timbrel.models import fusion, gmm, hardware
from timbrel.models.dense import Design
from timbrel.models.dense_losses import ccc_loss, cross_entropy
from timbrel.models.dense_training import Schedule, Training
from timbrel.models.tag_convolution import TagConvolution
from timbrel.models.whitening import Whitening
from timbrel.support.device import device

DESIGN = Design(inputs=70, outputs=2, depth=2, width=32, activation="elu", normalisation="batch")
SCHEDULE = Schedule(epochs=4, batch_size=64, learning_rate=3e-3, max_norm=1.0, precision="float32")
SEEDS = [5, 6, 7]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


INPUTS = normal(300, 70)
TARGETS = INPUTS @ normal(3, 70, 2, seed=1) / 8


def predictions(design=DESIGN, schedule=SCHEDULE, **options):
    return Training(design, schedule, ccc_loss, INPUTS, TARGETS, SEEDS, **options).run().predict(INPUTS)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"normalisation": "layer", "activation": "gelu"},
        {"normalisation": "none", "activation": "relu"},
        {"residual": True, "depth": 4},
    ],
    ids=str,
)
def test_dense_training_without_dropout_gives_the_same_networks(on_both, changes):
    here, there = on_both(lambda: predictions(replace(DESIGN, **changes)))
    np.testing.assert_allclose(there, here, atol=0.02)


def test_a_stack_in_parts_whose_inputs_stay_on_the_cpu(on_both, monkeypatch):
    monkeypatch.setattr(hardware, "stack_memory", lambda: 1)
    here, there = on_both(predictions)
    np.testing.assert_allclose(there, here, atol=0.02)


def test_the_compiled_step(on_both, monkeypatch):
    monkeypatch.setattr(hardware, "STEPS_THAT_REPAY_COMPILING", 1)
    here, there = on_both(predictions)
    np.testing.assert_allclose(there, here, atol=0.02)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_dropout_learns_as_well_and_repeats_exactly(on_both, precision):
    """Each device draws other masks, so the networks differ and only their scores can agree."""
    design = replace(DESIGN, dropout=0.3, input_dropout=0.1)
    schedule = replace(SCHEDULE, epochs=40, precision=precision)
    (here, _), (there, again) = on_both(lambda: [predictions(design, schedule) for _ in range(2)])
    np.testing.assert_array_equal(there, again)
    assert ccc(TARGETS.mT, there.mT).mean() == pytest.approx(ccc(TARGETS.mT, here.mT).mean(), abs=0.02)
    assert ccc(TARGETS.mT, there.mT).min() > 0.8


def test_classes_and_the_predictions_made_during_training(on_both):
    def watched():
        classes, design = INPUTS[:, :4].argmax(1)[None], replace(DESIGN, outputs=4)
        training = Training(design, SCHEDULE, cross_entropy, INPUTS, classes, SEEDS, INPUTS[:50])
        return [epoch.watched for epoch in training]

    here, there = on_both(watched)
    np.testing.assert_allclose(there, here, atol=0.02)


def test_the_fusions_networks(on_both):
    answers = np.arange(300) % 8
    evidence = normal(300, 8, 3) + 2 * np.eye(8, dtype=np.float32)[answers][..., None]
    trials = fusion.Trials(evidence, normal(300, 2), answers, answers % 2)

    def scores():
        fused = fusion.Fusion.linear(trials, [0], [])
        fused = fused.with_networks(trials, replace(DESIGN, outputs=1), 1e-3, 0, None, lambda *_: None)
        return fused.scores(trials.evidence, trials.quality)

    here, there = on_both(scores)
    np.testing.assert_allclose(there, here, atol=0.05)


def test_gaussian_mixtures_fit_and_score(on_both):
    groups = [
        torch.from_numpy(normal(frames, 13, seed=frames) + 4 * normal(4, 13)[np.arange(frames) % 4])
        for frames in (300, 900, 2000)
    ]

    def likelihoods():
        models, starts = gmm.fit_scaled(groups, 4, 10, gmm.ADDED_VARIANCE, 0), torch.arange(0, 800, 100)
        on_device = (each.to(device()) for each in (models, groups[1], starts))
        return gmm.segment_log_likelihoods(*on_device, 100).cpu()

    here, there = on_both(likelihoods)
    np.testing.assert_allclose(there, here, rtol=1e-3)


@pytest.mark.parametrize("shape", [(60, 200), (400, 50), (700, 600)], ids=["wide", "tall", "sketched"])
def test_whitening(on_both, shape):
    vectors = torch.from_numpy(normal(*shape) * np.geomspace(3, 0.1, shape[1], dtype=np.float32))
    here, there = on_both(lambda: Whitening.fit(vectors, torch.arange(shape[0]) % 10, 0).embed(vectors))
    np.testing.assert_allclose(there, here, atol=2e-3)


def test_the_convolutional_stage(on_both):
    speakers = np.arange(200) % 4
    segments, tags = normal(200, 32, 13) + normal(4, 1, 13)[speakers], normal(200, 6)

    def trained():
        network, schedule = TagConvolution.start(13, 32, 16, [6, 32, 4], 0), replace(SCHEDULE, epochs=10)
        losses = network.pretrain(segments, schedule, 0) + list(
            network.train(segments, tags, speakers, schedule, 0)
        )
        return losses, network.predict(segments, tags).argmax(1)

    (losses, answers), (losses_there, answers_there) = on_both(trained)
    np.testing.assert_allclose(losses_there, losses, atol=0.05)
    assert (answers_there == answers).mean() > 0.95
