"""The stacked trainer beside the same networks trained one by one.

python benchmarks/dense_speed.py CORPORA    # on EmoTale's IS13 features, beside a plain PyTorch loop
python benchmarks/dense_speed.py --gpu      # on generated data, beside a tuned loop; then the paper's
                                            # first experiment, with compiling and run records
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from timbrel.metrics.scores import pearson
from timbrel.models import hardware
from timbrel.models.dense import Design
from timbrel.models.dense_losses import ccc_loss
from timbrel.models.dense_training import Schedule, Training

FEATURES, SEEDS = 6373, 4
DESIGN = Design(
    inputs=FEATURES,
    outputs=1,
    depth=2,
    width=256,
    activation="elu",
    normalisation="batch",
    input_dropout=0.2,
    dropout=0.5,
)
RECIPE = Schedule(epochs=20, batch_size=256, learning_rate=1e-3, max_norm=4)
# The paper's training and test sets.
GENERATED_CLIPS = (11_750, 6069)


def on_gpu() -> bool:
    return hardware.device().type == "cuda"


def one_network(
    design: Design, schedule: Schedule, inputs: np.ndarray, ratings: np.ndarray, seed: int
) -> nn.Module:
    """A plain loop on a CPU. On a GPU it is tuned, with bfloat16, fused Adam and a CUDA graph."""
    torch.manual_seed(seed)
    device = hardware.device()
    tuned = on_gpu()
    linears = [nn.Linear(incoming, units) for units, incoming in design.layer_shapes()]
    layers = [nn.BatchNorm1d(design.inputs, affine=False), nn.Dropout(design.input_dropout), linears[0]]
    for linear in linears[1:]:
        layers += [nn.ELU(), nn.BatchNorm1d(design.width), nn.Dropout(design.dropout), linear]
    for linear in linears:
        nn.init.xavier_uniform_(linear.weight)
    network, rate = nn.Sequential(*layers).to(device), torch.tensor(schedule.learning_rate, device=device)
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=tuned, capturable=tuned)
    x, y = (torch.tensor(values, dtype=torch.float32, device=device) for values in (inputs, ratings))
    batch = torch.zeros(schedule.batch_shape(len(x))[1], dtype=torch.int64, device=device)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=tuned, cache_enabled=False):
            outputs = network(x[batch])
        ccc_loss(outputs.float()[None], y[batch][None, :, None]).sum().backward()
        optimiser.step()
        with torch.no_grad():
            for linear in linears:
                linear.weight.renorm_(2, 0, schedule.max_norm)

    run = hardware.replayed(step, [])
    for epoch, batches in enumerate(schedule.batches(len(x), seed)):
        rate.fill_(schedule.rate(epoch))
        for rows in torch.from_numpy(batches).to(device):
            batch.copy_(rows)
            run()
    return network.eval()


def race(
    design: Design,
    schedule: Schedule,
    inputs: np.ndarray,
    ratings: np.ndarray,
    is_test: np.ndarray,
    clock: Callable = time.perf_counter,
) -> dict:
    """Seconds for 3 attributes x 4 seeds, from arrays to test predictions. `ratings` is `[clips, 3]`."""
    targets, truth = (ratings[part].T.repeat(SEEDS, 0).astype(np.float32) for part in (~is_test, is_test))
    training, test = inputs[~is_test], inputs[is_test].astype(np.float32)

    def stacked(schedule: Schedule) -> np.ndarray:
        return (
            Training(design, schedule, ccc_loss, training, targets[..., None], range(len(targets)))
            .run()
            .predict(test)
        )

    def one_by_one(schedule: Schedule) -> np.ndarray:
        networks = (one_network(design, schedule, training, y, seed) for seed, y in enumerate(targets))
        return np.stack([network.cpu()(torch.from_numpy(test)).numpy(force=True) for network in networks])

    seconds, quality = [], []
    for trainer in (stacked, one_by_one):
        # The first run pays for imports and, on a GPU, for compiling, which only a run this long starts.
        trainer(schedule if trainer is stacked and on_gpu() else replace(schedule, epochs=1))
        started = clock()
        predictions = trainer(schedule)
        seconds.append(clock() - started)
        quality.append(pearson(truth, predictions[..., 0]).mean())
    if quality[0] < quality[1] - 0.02:
        raise RuntimeError(
            f"The stack's held-out correlation is {quality[0]:.3f}; its peer's, {quality[1]:.3f}."
        )
    result = {"ours": seconds[0], "theirs": seconds[1], "unit": "s", "ratio": seconds[1] / seconds[0]}
    return result | {"quality": f"held-out Pearson's r {quality[0]:.3f} against {quality[1]:.3f}"}


def measure(corpora: Path, clock: Callable = time.perf_counter) -> list[dict]:
    from timbrel.corpus.columns import RATINGS
    from timbrel.corpus.prepare import prepare
    from timbrel.corpus.settings import DataSettings
    from timbrel.features.extraction import Extractor
    from timbrel.features.view import View
    from timbrel.models.functionals import TrimmedScaler
    from timbrel.project.layout import Project
    from timbrel.tasks.catalogue import get_task

    root, cache = corpora / "emotale", Project(Path(__file__).resolve().parent.parent).cache
    with tempfile.TemporaryDirectory() as scratch:
        clips = prepare(
            root, get_task("attributes").requirements, DataSettings(), Path(scratch) / "split.csv", cache, 0
        ).clips
    values, is_test = (
        Extractor(root, cache).of(View("is13"), clips).values,
        (clips["split"] == "test").to_numpy(),
    )
    ratings = clips[list(RATINGS)].to_numpy()
    inputs, ratings = (
        TrimmedScaler.fit(values[~is_test], "zero")(values),
        (ratings - ratings.mean(0)) / ratings.std(0),
    )
    peer = "A tuned PyTorch loop" if on_gpu() else "A plain PyTorch loop"
    work = (
        f"Dense training on {hardware.device().type}, 2 x 256, 3 attributes x 4 seeds, {RECIPE.epochs} epochs"
    )
    return [{"work": work, "peer": peer} | race(DESIGN, RECIPE, inputs, ratings, is_test, clock)]


def generated(training: int, test: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features that hold three ratings under noise, the ratings, and a mask of the test clips."""
    random = np.random.default_rng(0)
    ratings = random.standard_normal((training + test, 3), np.float32)
    inputs = random.standard_normal((training + test, FEATURES), np.float32)
    inputs += ratings @ random.standard_normal((3, FEATURES), np.float32) / 20
    return inputs, ratings, np.arange(training + test) >= training


def first_experiment(
    inputs: np.ndarray, ratings: np.ndarray, is_test: np.ndarray, **grid_changes: object
) -> dict:
    """Every network of the batch-norm experiment, through the study's own code and into MLflow."""
    import pandas as pd

    from timbrel.corpus.columns import RATINGS
    from timbrel.features.feature_set import FeatureSet
    from timbrel.features.view import View
    from timbrel.project.layout import Project
    from timbrel.studies.attributes_grid import EXPERIMENTS, GRIDS, SHARES
    from timbrel.studies.attributes_runs import Runner
    from timbrel.support.records import RunRecord
    from timbrel.tasks.dataset import Dataset
    from timbrel.tracking.store import Store

    ids = [f"{row:05}" for row in range(len(inputs))]
    clips = pd.DataFrame(ratings, columns=RATINGS).assign(id=ids, speaker="", emotion="")
    dataset = Dataset(clips, {View("is13"): FeatureSet(ids, inputs, np.arange(len(ids) + 1))})
    grid, parent = (
        replace(GRIDS["full"], **grid_changes),
        RunRecord("benchmark", "benchmark", "first experiment"),
    )
    sizes = grid.sizes(int((~is_test).sum()), SHARES)
    stacks = [each for arm in EXPERIMENTS[0].arms.values() for each in grid.arm(arm, sizes, "is13")]
    runner, started, scores = (
        Runner(dataset.where(~is_test), dataset.where(is_test), 0, parent),
        time.perf_counter(),
        [],
    )
    with tempfile.TemporaryDirectory() as scratch, (store := Store(Project(Path(scratch)))).following(parent):
        for stack in sorted(stacks, key=lambda each: each.clips):
            store.send(records := runner.run(stack))
            scores += [record.metrics["test_ccc"] for record in records]
    result = {
        "ours": (time.perf_counter() - started) / 60,
        "unit": "min",
        "quality": f"mean CCC {np.mean(scores):.3f}",
    }
    return {"work": f"The paper's first experiment, {len(scores)} networks"} | result


def measure_gpu(
    clips: tuple[int, int] = GENERATED_CLIPS,
    epochs: int = 200,
    race_widths: tuple[int, ...] = (256, 1024),
    experiment: bool = True,
    **grid_changes: object,
) -> list[dict]:
    data = generated(*clips)
    # The experiment goes first, so that it does its own compiling.
    rows = [first_experiment(*data, epochs=epochs, **grid_changes)] if experiment else []
    few_test_clips = [values[: clips[0] + 256] for values in data]  # the peer predicts on the CPU
    for width in race_widths:
        result = race(replace(DESIGN, width=width), replace(RECIPE, epochs=epochs), *few_test_clips)
        peer = "One network with bfloat16, fused Adam and a CUDA graph"
        rows.append({"work": f"Dense training, stack of 12, 2 x {width}", "peer": peer} | result)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("corpora", type=Path, nargs="?", help="a folder that holds emotale")
    choice.add_argument("--gpu", action="store_true")
    parser.add_argument(
        "--bare", action="store_true", help="leave out the experiment, which needs all of Timbrel"
    )
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, for a busy machine")
    arguments = parser.parse_args()
    if arguments.gpu and not on_gpu():
        parser.error("There is no GPU that PyTorch can use here.")
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    for row in (
        measure_gpu(experiment=not arguments.bare) if arguments.gpu else measure(arguments.corpora, clock)
    ):
        print(row)


if __name__ == "__main__":
    main()
