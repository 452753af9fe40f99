"""The features of a short recording, for a worker process. It imports no model, so that it starts quickly."""

import numpy as np

from timbrel.audio.samples import require_length
from timbrel.audio.windows import windows
from timbrel.features.computing import compute_all
from timbrel.features.view import View
from timbrel.serving.inputs import Recording
from timbrel.support.errors import AudioError


def features_if_short(views: list[View], recording: Recording) -> dict[View, np.ndarray] | None:
    """Each view's features, or None for a long or bad recording, which the caller then scores on its own."""
    try:
        pieces = windows(recording.blocks())
        require_length(first := next(pieces))
        return compute_all(views, first) if next(pieces, None) is None else None
    except AudioError:
        return None
