"""The five experiments of Abdelwahab and Busso (2018), as the stacks of networks that they need."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from timbrel.tasks.attributes.settings import PAPER, AttributeSettings

# The paper's training sets, as shares of its largest. Only its fourth experiment has the one of 9,000.
SHARES = tuple(clips / 11_750 for clips in (1000, 5500, 11_750))
SIZE_EXPERIMENT_SHARES = (*SHARES, 9000 / 11_750)
FEWEST_CLIPS = 8

DENSE_ELU = {"normalisation": "batch", "activation": "elu", "residual": False, "speed_perturbation": False}
"""The configuration that the paper settles on after its second experiment. Each arm is a change to it."""


@dataclass(frozen=True)
class Experiment:
    """Two arms, each trained at every depth, width and size from the same seeds."""

    name: str
    title: str
    arms: dict[str, dict[str, Any]]
    """By label, the changes to `DENSE_ELU`."""


RELU = {"activation": "relu"}
EXPERIMENTS = (
    Experiment(
        "1-batch-norm", "Batch normalisation", {"with": RELU, "without": RELU | {"normalisation": "none"}}
    ),
    Experiment("2-activation", "ELU and ReLU", {"ELU": {}, "ReLU": RELU}),
    Experiment("3-residual", "Residual and dense networks", {"residual": {"residual": True}, "dense": {}}),
    Experiment("5-augmentation", "Speed perturbation", {"with": {"speed_perturbation": True}, "without": {}}),
)


@dataclass(frozen=True)
class Stack:
    """One stack: a network for each attribute and seed."""

    clips: int
    settings: AttributeSettings


@dataclass(frozen=True)
class Baseline:
    """An SVR for each attribute."""

    clips: int
    front_end: str


Job = Stack | Baseline


@dataclass(frozen=True)
class Grid:
    name: str
    widths: tuple[int, ...]
    seeds: int
    most_clips: int | None
    depths: tuple[int, ...] = (2, 6, 12, 20)
    epochs: int = PAPER["epochs"]

    def sizes(self, available: int, shares: tuple[float, ...] = SIZE_EXPERIMENT_SHARES) -> list[int]:
        largest = min(available, self.most_clips or available)
        return sorted({min(largest, max(FEWEST_CLIPS, round(share * largest))) for share in shares})

    def arm(self, changes: dict[str, Any], sizes: list[int], front_end: str) -> list[Stack]:
        recipe = PAPER | DENSE_ELU | {"front_end": front_end, "seeds": self.seeds, "epochs": self.epochs}
        return [
            Stack(clips, AttributeSettings(**recipe | changes | {"depth": depth, "width": width}))
            for clips, depth, width in product(sizes, self.depths, self.widths)
        ]

    def stacks(self, available: int, front_end: str) -> list[Stack]:
        """Every distinct stack, ordered so that those with the same training examples are adjacent."""
        needed = self.arm({}, self.sizes(available), front_end)
        for experiment in EXPERIMENTS:
            for changes in experiment.arms.values():
                needed += self.arm(changes, self.sizes(available, SHARES), front_end)
        return sorted(
            dict.fromkeys(needed), key=lambda each: (each.clips, len(each.settings.training_views()))
        )


GRIDS = {
    "reduced": Grid("reduced", widths=(256,), seeds=1, most_clips=1000),
    "full": Grid("full", widths=(256, 1024), seeds=PAPER["seeds"], most_clips=None),
}
