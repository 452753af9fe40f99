"""Front ends by name. A view is a front end's name, with `@0.9` after it for speech at another speed."""

import importlib
from functools import cache
from typing import Any

from timbrel.features.front_end import FrontEnd

# name: (module, class, arguments). Modules are imported on use, since each brings its own libraries.
FRONT_ENDS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "is13": ("timbrel.features.smile", "Smile", {"feature_set": "IS13"}),
    "compare2016": ("timbrel.features.smile", "Smile", {"feature_set": "ComParE_2016"}),
    "egemaps": ("timbrel.features.smile", "Smile", {"feature_set": "eGeMAPSv02"}),
    "mfcc-stats": ("timbrel.features.mfcc", "MfccStatistics", {}),
    "mfcc": ("timbrel.features.mfcc", "Mfcc", {"bands": 26, "cepstra": 13, "orders": 2}),
    "mfcc40": ("timbrel.features.mfcc", "Mfcc", {"bands": 64, "cepstra": 40, "orders": 1}),
    "spectra": ("timbrel.features.mfcc", "Spectra", {}),
}


def parse_view(view: str) -> tuple[str, float]:
    """A view's front end and speed."""
    name, _, speed = view.rpartition("@")
    return (name, float(speed)) if name and speed.replace(".", "", 1).isdigit() else (view, 1.0)


def entry(name: str) -> tuple[str, str, dict[str, Any]]:
    """Any name outside the table is a pretrained encoder's."""
    return FRONT_ENDS.get(name, ("timbrel.features.encoder", "Encoder", {"model": name}))


@cache
def front_end(name: str) -> FrontEnd:
    module, factory, arguments = entry(name)
    return getattr(importlib.import_module(module), factory)(**arguments)
