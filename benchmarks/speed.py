"""Every speed row beside its peer, as one Markdown table. Run it on an otherwise idle machine."""

import argparse
import importlib
from pathlib import Path

import pandas as pd

from timbrel.report.tables import markdown

MODULES = (
    "dense_speed",
    "gmm_speed",
    "extraction_speed",
    "encoder_speed",
    "busy_search",
    "release_speed",
    "pipeline_speed",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="a folder that holds emodb, emotale and cremad")
    parser.add_argument("--only", nargs="+", choices=MODULES, default=MODULES)
    arguments = parser.parse_args()
    rows = [
        row for name in arguments.only for row in importlib.import_module(name).measure(arguments.corpora)
    ]
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
