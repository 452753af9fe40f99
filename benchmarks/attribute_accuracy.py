"""CCC over speaker folds, with predictions pooled: on EmoTale, six folds of three speakers.

Each fold runs what `dvc repro` does, on its training speakers alone: the search of `params.yaml`, then the
final fit. `--paper` trains the paper's recipe instead, which chooses nothing.

    python benchmarks/attribute_accuracy.py corpora/emotale --features openai/whisper-base
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.prepare import prepare
from timbrel.features.extraction import Extractor
from timbrel.project.layout import Project
from timbrel.report.tables import markdown
from timbrel.studies import training
from timbrel.tasks.attributes.evaluation import scores
from timbrel.tasks.attributes.settings import PAPER, PAPER_FRONT_END, AttributeParams
from timbrel.tasks.attributes.task import ATTRIBUTES
from timbrel.tasks.attributes.training import cross_validate
from timbrel.tasks.contract import Model
from timbrel.tasks.dataset import Dataset

PROJECT = Project(Path(__file__).resolve().parent.parent)


def search_and_train(params: AttributeParams, seed: int, dataset: Dataset) -> dict[str, Model]:
    bundles = training.search_and_train(ATTRIBUTES, params, seed, CorpusInfo(""), dataset)
    return {target: bundle.model for target, bundle in bundles.items()}


def corpus_of(arguments: argparse.Namespace) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        needs, settings = ATTRIBUTES.requirements, params_for(arguments).data
        return prepare(arguments.corpus, needs, settings, Path(scratch) / "split.csv", PROJECT.cache, 0).clips


def arguments_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--features", nargs="+", help="front ends, instead of those in params.yaml")
    parser.add_argument("--trials", type=int, help="instead of the number in params.yaml")
    parser.add_argument(
        "--model", type=YAML(typ="safe").load, help="changed settings, as in '{joint: false}'"
    )
    parser.add_argument("--paper", action="store_true", help="the paper's recipe, without a search")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def params_for(arguments: argparse.Namespace) -> AttributeParams:
    written = PROJECT.task("attributes").model_dump(exclude_unset=True)
    written["model"] = written.get("model", {}) | (arguments.model or {})
    if arguments.paper:
        written |= {"features": [PAPER_FRONT_END], "model": PAPER, "search": {"trials": 0}}
    if arguments.features:
        written["features"] = arguments.features
    if arguments.trials is not None:
        written.setdefault("search", {})["trials"] = arguments.trials
    return AttributeParams(**written)


def main() -> None:
    parser = arguments_parser(__doc__)
    parser.add_argument("--folds", type=int, default=6)
    arguments = parser.parse_args()
    params, clips, seed = params_for(arguments), corpus_of(arguments), arguments.seed
    dataset = Dataset(
        clips, Extractor(arguments.corpus, PROJECT.cache).features(params.views("development"), clips)
    )
    table = scores(
        clips, cross_validate(dataset, arguments.folds, partial(search_and_train, params, seed)), seed
    )
    print(f"{markdown(table)}\nMean CCC: {table['ccc'].mean():.3f}")


if __name__ == "__main__":
    main()
