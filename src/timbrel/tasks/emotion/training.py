"""The final fit."""

from timbrel.support.progress import track
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.examples import Examples
from timbrel.tasks.emotion.fitting import indicators, training_of
from timbrel.tasks.emotion.model import EmotionModel
from timbrel.tasks.emotion.objective import Objective
from timbrel.tasks.emotion.settings import TARGET, EmotionSettings
from timbrel.tasks.results import Callback


def train(development: Dataset, settings: EmotionSettings, seed: int, callback: Callback) -> EmotionModel:
    # Without a search no temperature has been fitted yet, so one trial runs here to fit it.
    temperature = (
        settings.temperature
        or Objective(development, seed)(settings, lambda *_: None).learned[TARGET]["temperature"]
    )
    examples, classes = Examples.of(development, settings, indicators), list(indicators(development.clips))
    training = training_of(examples, classes, settings, seed)
    for epoch in track(training, TARGET, training.schedule.last_epoch, "epoch"):
        callback(epoch.number, {"train_loss": float(epoch.loss.mean())})
    return EmotionModel(settings.view, examples.scaler, training.networks, classes, temperature)
