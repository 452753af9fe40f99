import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from timbrel.metrics.scores import ccc
from timbrel.models import dense_training, hardware
from timbrel.models.dense import Design, Networks, drop, initial_weights
from timbrel.models.dense_losses import ccc_loss, cross_entropy
from timbrel.models.dense_training import Schedule, Training, random_bytes
from timbrel.support.errors import TrainingError

DESIGN = Design(inputs=11, outputs=2, depth=2, width=16, activation="elu", normalisation="batch")
RECIPE = Schedule(epochs=4, batch_size=32, learning_rate=3e-3, max_norm=1.0, precision="float32")
SEEDS = [5, 6, 7]
RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(1, 2, (90, 11)).astype("float32")
TARGETS = (INPUTS @ RANDOM.normal(0, 0.2, (3, 11, 2))).astype("float32")


class Residual(nn.Module):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut

    def forward(self, values):
        return self.body(values) + self.shortcut(values)


def plain_network(design, seed):
    """The same network from ordinary layers, at the same starting weights."""
    start = initial_weights(design, [seed])

    def linear(weight):
        layer = nn.Linear(*reversed(weight.shape))
        layer.load_state_dict({"weight": weight, "bias": torch.zeros(len(weight))})
        return layer

    def between():
        batch_norm = nn.BatchNorm1d(design.width, momentum=design.batch_norm_momentum)
        norm = {"batch": batch_norm, "layer": nn.LayerNorm(design.width), "none": nn.Identity()}
        activation = {"relu": nn.ReLU(), "elu": nn.ELU(), "gelu": nn.GELU()}[design.activation]
        return [activation, norm[design.normalisation]][:: -1 if design.residual else 1]

    *hidden, output = [[*between(), linear(start[f"weight{n}"][0])] for n in range(1, design.depth + 1)]
    layers = []
    if design.normalisation == "batch":
        layers.append(nn.BatchNorm1d(design.inputs, momentum=design.batch_norm_momentum, affine=False))
    if not design.residual:
        return nn.Sequential(*layers, linear(start["weight0"][0]), *(m for h in hidden for m in h), *output)
    first, projection = map(linear, start["weight0"][0].chunk(2))
    hidden = [[first], *hidden]
    for n in range(0, design.depth, 2):
        layers.append(Residual([m for h in hidden[n : n + 2] for m in h], nn.Identity() if n else projection))
    return nn.Sequential(*layers, *output)


def train_plainly(network, targets):
    optimiser = torch.optim.Adam(network.parameters())
    for rate, batches in zip([3e-3, 3e-3, 3e-3, 1.5e-3], RECIPE.batches(len(INPUTS), SEEDS[0]), strict=True):
        optimiser.param_groups[0]["lr"] = rate
        for batch in batches:
            x, y = network(torch.tensor(INPUTS[batch])), torch.tensor(targets[batch])
            covariance = ((x - x.mean(0)) * (y - y.mean(0))).mean(0)
            spread = x.var(0, correction=0) + y.var(0, correction=0) + (x.mean(0) - y.mean(0)) ** 2
            optimiser.zero_grad()
            (1 - 2 * covariance / spread).mean().backward()
            optimiser.step()
            for layer in network.modules():
                if isinstance(layer, nn.Linear):
                    layer.weight.data = layer.weight.data.renorm(2, 0, RECIPE.max_norm)
    return network.eval()(torch.tensor(INPUTS)).numpy(force=True)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"depth": 1, "batch_norm_momentum": 0.4},
        {"depth": 6, "normalisation": "none", "activation": "relu"},
        {"depth": 3, "normalisation": "layer", "activation": "gelu"},
        {"depth": 4, "residual": True, "normalisation": "layer"},
        {"depth": 3, "residual": True, "normalisation": "none"},
        {"depth": 4, "residual": True},
    ],
    ids=str,
)
def test_the_stack_equals_plain_networks_trained_one_by_one(changes):
    design = replace(DESIGN, **changes)
    stacked = Training(design, RECIPE, ccc_loss, INPUTS, TARGETS, SEEDS).run().predict(INPUTS)
    plain = [train_plainly(plain_network(design, seed), y) for seed, y in zip(SEEDS, TARGETS, strict=True)]
    # A bias just before a batch norm has only rounding for a gradient, which Adam magnifies.
    tolerance = 0.03 if design.residual and design.normalisation == "batch" else 1e-4
    np.testing.assert_allclose(stacked, plain, atol=tolerance)
    assert np.abs(Networks(design, initial_weights(design, SEEDS)).predict(INPUTS) - stacked).max() > 0.3


def test_a_stack_too_large_for_memory_trains_in_parts_to_the_same_result():
    sizes = []

    def loss(outputs, targets):
        sizes.append(len(outputs))
        return ccc_loss(outputs, targets)

    whole = Training(DESIGN, RECIPE, ccc_loss, INPUTS, TARGETS, SEEDS, watch=INPUTS[:7], watch_every=3)
    split = replace(whole, loss=loss, memory=100_000)
    for one, other in zip(whole, split, strict=True):
        np.testing.assert_allclose(one.loss, other.loss, atol=1e-5)
        assert (other.watched is not None) == (other.number in (3, 4))
    np.testing.assert_allclose(one.watched, other.watched, atol=1e-4)
    np.testing.assert_allclose(whole.networks.predict(INPUTS), split.networks.predict(INPUTS), atol=1e-4)
    assert set(sizes) == {1, 2}


def test_each_part_of_a_split_stack_is_freed_before_the_next(monkeypatch):
    start, first_layers, alive = dense_training._AdamW, [], []

    def counted(*arguments, **options):
        alive.append(sum(weights() is not None for weights in first_layers))
        first_layers.append(weakref.ref(arguments[0][0]))
        return start(*arguments, **options)

    monkeypatch.setattr(dense_training, "_AdamW", counted)
    gc.disable()
    try:
        Training(DESIGN, RECIPE, ccc_loss, INPUTS, TARGETS, SEEDS, memory=1).run()
    finally:
        gc.enable()
    assert alive == [0, 0, 0]


def test_dropout_training_depends_on_its_seeds_and_not_on_global_state():
    def predictions(seeds, global_seed):
        torch.manual_seed(global_seed)
        design = replace(DESIGN, input_dropout=0.2, dropout=0.5)
        return Training(design, RECIPE, ccc_loss, INPUTS, TARGETS[:1], seeds).run().predict(INPUTS)

    np.testing.assert_array_equal(predictions([1], 0), predictions([1], 1))
    assert not np.allclose(predictions([1], 0), predictions([2], 0))


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.9])
def test_dropout_drops_its_share_in_every_column_and_keeps_the_mean(rate):
    values = torch.ones(40_000, 8)
    kept = drop(values, random_bytes(values.shape, rate, torch.Generator().manual_seed(0)), rate)
    np.testing.assert_allclose((kept == 0).float().mean(0), rate, atol=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("rows", [2, 33, 257, 1000])
def test_every_clip_is_in_each_epoch_and_no_batch_is_a_stub(rows):
    for batches in RECIPE.batches(rows, 0):
        assert set(batches.flat) == set(range(rows))
        assert min(rows, 17) <= batches.shape[1] <= 32


def test_the_papers_rate_is_held_for_100_epochs_and_then_falls_to_zero():
    schedule = Schedule(epochs=200, batch_size=256, learning_rate=1e-3)
    assert [schedule.rate(n) for n in (0, 100, 150, 200)] == pytest.approx([1e-3, 1e-3, 5e-4, 0])


def test_the_loss_is_one_minus_ccc_over_the_rated_rows():
    outputs, targets = torch.tensor([[2.0, 3, 4, 9]]), torch.tensor([[1.0, 2, 3, np.nan]])
    assert ccc_loss(outputs[..., None], targets[..., None]).item() == pytest.approx(3 / 7)


@pytest.mark.parametrize("target", [0.0, np.nan])
def test_constant_inputs_and_constant_or_missing_targets_give_no_nan(target):
    inputs, targets = np.zeros_like(INPUTS), np.full_like(TARGETS, target)
    assert np.isfinite(Training(DESIGN, RECIPE, ccc_loss, inputs, targets, SEEDS).run().predict(INPUTS)).all()


def test_divergence_is_one_clear_error():
    with pytest.raises(TrainingError, match="diverged at epoch 1"):
        Training(
            replace(DESIGN, normalisation="none"), RECIPE, ccc_loss, INPUTS * np.inf, TARGETS, SEEDS
        ).run()


@pytest.mark.parametrize(("shape", "inputs", "outputs"), [((90, 4), 4, 4), ((90, 4, 1), 1, 1)])
def test_cross_entropy_learns_classes_and_candidates(shape, inputs, outputs):
    classes, values = INPUTS[:, :4].argmax(1), INPUTS[:, :4].reshape(shape)
    design, schedule = replace(DESIGN, inputs=inputs, outputs=outputs), replace(RECIPE, epochs=40)
    networks = Training(design, schedule, cross_entropy, values, classes[None], SEEDS).run()
    assert (networks.predict(values).reshape(3, 90, 4).argmax(-1) == classes).mean() > 0.9


def test_reduced_precision_is_taken_only_where_it_gains(monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda: True)
    assert hardware.product_type("auto", 6373 * 256) == torch.bfloat16
    assert hardware.product_type("float32", 6373 * 256) == torch.float32
    assert hardware.product_type("auto", 88 * 256) == torch.float32
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda: False)
    assert hardware.product_type("auto", 6373 * 256) == torch.float32


def test_a_machine_without_a_compiler_trains_and_never_compiles(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    predicted = (
        Training(DESIGN, replace(RECIPE, epochs=30), ccc_loss, INPUTS, TARGETS, SEEDS).run().predict(INPUTS)
    )
    assert ccc(TARGETS.mT, predicted.mT).min() > 0.8
    monkeypatch.setattr(hardware, "device", lambda: torch.device("cuda"))
    monkeypatch.setattr("importlib.util.find_spec", lambda name: object())
    assert not hardware.repays_compiling(10**6)


@pytest.mark.slow
def test_the_compiled_step_equals_the_eager_one(monkeypatch):
    training = Training(replace(DESIGN, dropout=0.5), RECIPE, ccc_loss, INPUTS, TARGETS, SEEDS)
    eager = training.run().predict(INPUTS)
    monkeypatch.setattr(hardware, "repays_compiling", lambda steps: True)
    torch._dynamo.utils.counters.clear()
    np.testing.assert_allclose(training.run().predict(INPUTS), eager, atol=1e-3)
    assert torch._dynamo.utils.counters["frames"]["ok"] == 2
    assert not torch._dynamo.utils.counters["graph_break"]


def test_small_operations_take_one_thread_and_the_count_is_restored():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        for size, threads in ((100, 1), (2**18, 2)):
            with hardware.threads_for(torch.empty(size)):
                assert torch.get_num_threads() == threads
            assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
