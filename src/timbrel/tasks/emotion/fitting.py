"""One stack of networks for the emotion classes. Trials and final fits both train through here."""

import numpy as np
import pandas as pd

from timbrel.metrics.scores import balancing_weights
from timbrel.models.dense_losses import soft_cross_entropy
from timbrel.models.dense_training import Training
from timbrel.tasks.dense.examples import Examples
from timbrel.tasks.dense.stacks import design_of, schedule_of
from timbrel.tasks.emotion.settings import EmotionSettings


def indicators(clips: pd.DataFrame) -> pd.DataFrame:
    """One-hot labels, with a column for each class in sorted order."""
    return pd.get_dummies(clips["emotion"], dtype=float)


def clip_weights(emotions: pd.Series, settings: EmotionSettings) -> np.ndarray:
    """Each clip's weight, summing to 1. With `balance`, every class has the same total."""
    return balancing_weights(emotions) if settings.balance else np.full(len(emotions), 1 / len(emotions))


def training_of(
    examples: Examples,
    classes: list[str],
    settings: EmotionSettings,
    seed: int,
    held_out: np.ndarray | None = None,
    check_every: int = 1,
) -> Training:
    clips, smoothing = examples.clips, settings.label_smoothing
    targets = indicators(clips).reindex(columns=classes, fill_value=0).to_numpy()
    targets = targets * (1 - smoothing) + smoothing / len(classes)
    targets *= len(clips) * clip_weights(clips["emotion"], settings)[:, None]
    return Training(
        design_of(settings, inputs=examples.inputs.shape[1], outputs=len(classes)),
        schedule_of(settings, examples),
        soft_cross_entropy,
        examples.inputs,
        examples.for_each_input(targets.astype(np.float32))[None],
        np.random.SeedSequence(seed).generate_state(settings.seeds).tolist(),
        held_out,
        check_every,
    )
