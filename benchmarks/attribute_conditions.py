"""Mean CCC on a corpus's test speakers, as recorded and as the same clips would be recorded elsewhere.

    python benchmarks/attribute_conditions.py corpora/emotale --measured corpora/measured

It runs the search and the final fit of `params.yaml` on the training speakers, and scores as users'
audio is scored. `--measured` is described in `measured_conditions.py`. Training never hears it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from attribute_accuracy import PROJECT, arguments_parser, corpus_of, params_for, search_and_train
from measured_conditions import add_measured_option, conditions, samples_of

from timbrel.audio.profile import Profile
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.features.extraction import Extractor
from timbrel.features.view import PROFILE
from timbrel.metrics.scores import ccc
from timbrel.serving.predictor import Predictor
from timbrel.tasks.bundle import About, Bundle
from timbrel.tasks.dataset import Dataset


def main() -> None:
    parser = arguments_parser(__doc__)
    add_measured_option(parser)
    arguments = parser.parse_args()
    params, clips = params_for(arguments), corpus_of(arguments)
    development, test = (
        clips[(clips["split"] == "test") == wanted].reset_index(drop=True) for wanted in (0, 1)
    )
    features = Extractor(arguments.corpus, PROJECT.cache).features(params.views("development"), development)
    models = search_and_train(params, arguments.seed, Dataset(development, features))
    about = About(
        "attributes", "", "", False, None, "", {}, {}, [], "", "", Profile.of(features[PROFILE].values)
    )
    predictor = Predictor(
        {name: Bundle(model, replace(about, target=name), {}) for name, model in models.items()}, {}
    )
    print("Front ends:", {name: str(model.views[0]) for name, model in models.items()})

    names, recorded, rows = list(models), samples_of(test, arguments.corpus), {}
    for condition, change in conditions(arguments.measured).items():
        if arguments.only and condition not in ["as recorded", *arguments.only]:
            continue
        changed = (change(samples, np.random.default_rng(index)) for index, samples in enumerate(recorded))
        answers = predictor.predict(list(changed), rate=SAMPLE_RATE)
        ratings = answers[names].astype(float).fillna(development[names].mean()).to_numpy()
        reference = rows["as recorded"]["ratings"] if rows else ratings
        rows[condition] = {
            "ratings": ratings,
            "mean CCC": ccc(test[names].to_numpy().T, ratings.T).mean(),
            "largest move": np.abs(ratings - reference).max(),
            "not rated": answers[names[0]].isna().mean(),
            "warned": (answers["warning"] != "").mean(),
        }
    print(pd.DataFrame(rows).T.drop(columns="ratings").to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    main()
