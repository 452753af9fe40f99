"""Building a bundle from a trained model and the facts about its training."""

from typing import Any

from timbrel.audio.profile import Profile
from timbrel.corpus.labels import emotion_name
from timbrel.corpus.manifest import CorpusInfo, data_hash
from timbrel.corpus.selection import merges
from timbrel.corpus.settings import DataSettings
from timbrel.features.catalogue import front_end
from timbrel.features.pinning import describe
from timbrel.features.view import PROFILE
from timbrel.tasks.bundle import About, Bundle, model_hash, training_record
from timbrel.tasks.contract import Model, Task
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.labels import labels_of
from timbrel.tasks.settings import ModelSettings


def bundle_of(
    task: Task[Any, Any],
    target: str,
    model: Model,
    settings: ModelSettings,
    development: Dataset,
    info: CorpusInfo,
    data: DataSettings,
) -> Bundle[Any]:
    licences = [info.licence, *(front_end(view.front_end).licence for view in model.views)]
    about = About(
        task=task.name,
        target=target,
        corpus=info.name,
        synthetic=info.synthetic,
        scale=list(info.scale) if info.scale else None,
        data_hash=data_hash(development.clips),
        settings=settings.flat(),
        front_ends={view.front_end: describe(view.front_end) for view in model.views},
        licences=[licence for licence in dict.fromkeys(licences) if licence],
        citation=info.citation,
        origin=model_hash(model),
        profile=Profile.of(development.features(PROFILE).values),
        corpora=info.parts,
        merged=merges(data.merge),
        emotions=sorted(map(emotion_name, data.emotions)),
    )
    clips = development.clips
    return Bundle(model, about, training_record(task, clips, target), labels_of(clips, info.name))
