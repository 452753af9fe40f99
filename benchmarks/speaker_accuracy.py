"""The default speaker system, with its default settings and no search, as recorded and elsewhere.

    python benchmarks/speaker_accuracy.py corpora --measured corpora/measured [--features encoder.onnx]

`corpora` holds `librispeech`, `cremad` and `emodb`. `--measured` is described in `measured_conditions.py`,
and also holds `librispeech-chapters.csv`: cuts of 3 s, each with its role: train, other chapter or stranger.
CREMA-D and EmoDB keep their own splits, and their strangers are speakers that a twin is trained without.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measured_conditions import add_measured_option, conditions, samples_of

from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.features.computing import compute_all
from timbrel.features.extraction import Extractor
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import PROFILE, View
from timbrel.project.layout import Project
from timbrel.support.files import hash_file
from timbrel.support.parallel import on_all_cores
from timbrel.tasks.bundle import About, Bundle
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.scoring import Bundles, decide, score_features
from timbrel.tasks.speaker.folds import FOLDS, speaker_folds
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.task import SPEAKER

CACHE = Project(Path(__file__).resolve().parent.parent).cache
CONDITIONS = ["as recorded", "noise", "room", "microphone", "telephone"]


def split_clips(corpus: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The development and test clips."""
    with tempfile.TemporaryDirectory() as scratch:
        clips = prepare(
            corpus, SPEAKER.requirements, DataSettings(), Path(scratch) / "split.csv", CACHE, 0
        ).clips
    is_test = clips["split"] == "test"
    return clips[~is_test].reset_index(drop=True), clips[is_test].reset_index(drop=True)


def chapter_clips(corpus: Path, measured: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    cuts = pd.read_csv(measured / "librispeech-chapters.csv", dtype={"speaker": str, "session": str})
    cuts = cuts.assign(id=cuts.index.astype(str), content=[hash_file(corpus / file) for file in cuts["file"]])
    cuts = cuts.assign(emotion="", sentence="")
    return cuts[cuts["role"] == "train"], cuts[cuts["role"].isin(["other chapter", "stranger"])]


def dataset(corpus: Path, clips: pd.DataFrame, views: list[View]) -> Dataset:
    return Dataset(clips.reset_index(drop=True), Extractor(corpus, CACHE).features(views, clips))


def trained(data: Dataset, settings: SpeakerSettings, seed: int) -> Bundles:
    about = About("speaker", "speaker", "", False, None, "", {}, {}, [], "", "")
    return {"speaker": Bundle(SpeakerModel.fit(data, settings, seed), about, {})}


def measure(name: str, arguments: argparse.Namespace) -> Iterator[dict]:
    corpus, settings = arguments.corpora / name, SpeakerSettings(encoders=arguments.features)
    development, test = (
        chapter_clips(corpus, arguments.measured) if name == "librispeech" else split_clips(corpus)
    )
    test = test[::5] if name == "cremad" else test
    data, truth = dataset(corpus, development, settings.training_views()), test["speaker"].to_numpy()
    model, names = trained(data, settings, arguments.seed), np.unique(development["speaker"])
    # A few speakers give a rough rate, so each of EmoDB's is a stranger in turn.
    thirds = {"librispeech": [], "cremad": [FOLDS - 1], "emodb": range(FOLDS)}[name]
    absent = [names[speaker_folds(len(names)) == third] for third in thirds]
    twins = [
        trained(data.where(~data.clips["speaker"].isin(each)), settings, arguments.seed) for each in absent
    ]

    recorded, views = list(enumerate(samples_of(test, corpus))), [PROFILE, *settings.views()]
    for condition, change in conditions(arguments.measured).items():
        if condition not in (["as recorded", *arguments.only] if arguments.only else CONDITIONS):
            continue
        changed = (change(samples, np.random.default_rng(index)) for index, samples in recorded)
        each = list(on_all_cores(lambda samples: compute_all(views, samples), changed))
        features = {view: FeatureSet.of(test["id"], [clip[view] for clip in each]) for view in views}
        answers = [
            pd.DataFrame(decide(bundles, score_features(bundles, features))) for bundles in (model, *twins)
        ]
        own, known = answers[0], np.isin(truth, names)
        strangers = [
            twin["speaker"][np.isin(truth, out)] for twin, out in zip(answers[1:], absent, strict=True)
        ]
        strangers = strangers or [own["speaker"][~known]]
        yield {
            "corpus": name,
            "condition": condition,
            "top-1": 100 * (own["nearest_speaker"] == truth)[known].mean(),
            "named": 100 * (own["speaker"] == truth)[known].mean(),
            "wrong names": 100
            * ((own["speaker"] != truth) & (own["speaker"] != UNKNOWN_SPEAKER))[known].mean(),
            "strangers accepted": 100 * (pd.concat(strangers) != UNKNOWN_SPEAKER).mean(),
            "by the worst twin": 100 * max((named != UNKNOWN_SPEAKER).mean() for named in strangers),
        }


def arguments_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path)
    add_measured_option(parser)
    parser.add_argument("--features", nargs="+", default=[], help="pretrained speaker encoders")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def main() -> None:
    parser = arguments_parser(__doc__)
    parser.add_argument("--corpus", nargs="+", default=["librispeech", "cremad", "emodb"], help="only these")
    arguments = parser.parse_args()
    for name in arguments.corpus:
        print(pd.DataFrame(measure(name, arguments)).to_markdown(index=False, floatfmt=".1f"), flush=True)


if __name__ == "__main__":
    main()
