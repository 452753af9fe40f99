"""A speech encoder beside itself in float32, one clip at a time, as the last release ran it.

python benchmarks/encoder_speed.py CORPORA      # on EmoTale's prepared speech, with the change in ratings
python benchmarks/encoder_speed.py --generated  # on noise, for a GPU that has no corpus
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.audio.speech import LEVEL, find_speech
from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.features.catalogue import front_end
from timbrel.features.computing import WINDOW_SECONDS
from timbrel.features.encoder_loading import Checkpoint, load_checkpoint
from timbrel.features.feature_set import FeatureSet
from timbrel.project.layout import Project
from timbrel.support.device import device, device_name
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.attributes.task import ATTRIBUTES
from timbrel.tasks.dataset import Dataset, speaker_folds

MODEL, CLIPS = "openai/whisper-small", 160
MOST_CHANGE = 0.02
ROUNDS = 8
"""The two take turns, so that a change in the machine's speed falls on both."""

Extract = Callable[[np.ndarray], np.ndarray]


@torch.inference_mode()
def as_released(checkpoint: Checkpoint, samples: np.ndarray) -> np.ndarray:
    """Whisper through its own preprocessor and layers, without the padding to 30 s."""
    network = checkpoint.network
    inputs = checkpoint.preprocessor(
        samples, sampling_rate=SAMPLE_RATE, padding="longest", return_tensors="pt"
    )
    hidden = functional.gelu(network.conv1(inputs.input_features.to(device())))
    layers = [hidden := functional.gelu(network.conv2(hidden)).mT]
    hidden = hidden + network.embed_positions.weight[: hidden.shape[1]]
    layers += [hidden := layer(hidden, None) for layer in network.layers]
    states = torch.cat(layers).double()
    mean, mean_square = states.mean(1), states.square().mean(1)
    deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
    return torch.stack([mean, deviation], 1).float().cpu().numpy().reshape(1, -1)


def race(
    model: str, clips: list[Callable[[Extract], np.ndarray]], clock: Callable
) -> tuple[dict, np.ndarray, np.ndarray]:
    """The row, and both sides' features. Each of `clips` gives its features, given a front end."""
    encoder, checkpoint = front_end(model).for_speech(), load_checkpoint(model)
    checkpoint.network.eval().to(device())
    sides = [(encoder, encoder.clips_in_flight), (partial(as_released, checkpoint), 1)]
    seconds, features = [0.0, 0.0], ([], [])
    for extract, _ in sides:
        clips[0](extract)
    for part in np.array_split(np.array(clips), ROUNDS):
        for side, (extract, threads) in enumerate(sides):
            started = clock()
            with ThreadPoolExecutor(threads) as pool:
                each = pool.map if threads > 1 else map
                features[side].extend(each(lambda clip, extract=extract: clip(extract), part))
            seconds[side] += clock() - started
    row = {
        "work": f"{model} on {len(clips)} clips, {encoder.describe()['precision']}, {device_name()}",
        "peer": "Float32, one clip at a time, as released",
        "ours": seconds[0],
        "theirs": seconds[1],
        "unit": "s",
        "ratio": seconds[1] / seconds[0],
    }
    return row, *map(np.concatenate, features)


def largest_change(model: str, clips: pd.DataFrame, ours: np.ndarray, theirs: np.ndarray) -> float:
    """Over every clip and attribute, by models that learnt two thirds of the speakers from either side."""
    settings = AttributeSettings(front_end=model, copies=0)
    sides = [
        {settings.view: FeatureSet(list(clips["id"]), values, np.arange(len(values) + 1))}
        for values in (ours, theirs)
    ]
    changes = []
    for features in sides:
        training = Dataset(clips.assign(split="train"), features).where(~speaker_folds(clips, 3)[0])
        models = ATTRIBUTES.train(training, dict.fromkeys(ATTRIBUTES.targets, settings), 0, lambda *_: None)
        changes += [np.abs(each.scores(sides[0]) - each.scores(sides[1])).max() for each in models.values()]
    return max(changes)


def prepared(path: Path) -> Callable[[Extract], np.ndarray]:
    speech = find_speech(decoding.load(path))
    gain = np.float32(LEVEL / speech.rms)
    return lambda extract: speech.mean_over_windows(WINDOW_SECONDS, lambda window: extract(window * gain))


def measure(
    corpora: Path, clock: Callable = time.perf_counter, model: str = MODEL, count: int = CLIPS
) -> list[dict]:
    root, cache = corpora / "emotale", Project(Path(__file__).resolve().parent.parent).cache
    with tempfile.TemporaryDirectory() as scratch:
        clips = prepare(
            root, ATTRIBUTES.requirements, DataSettings(), Path(scratch) / "split.csv", cache, 0
        ).clips
    clips = clips.sample(count, random_state=0, ignore_index=True)
    row, ours, theirs = race(model, [prepared(root / file) for file in clips["file"]], clock)
    if (change := largest_change(model, clips, ours, theirs)) > MOST_CHANGE:
        raise RuntimeError(f"A rating changes by {change:.3f}, which is over {MOST_CHANGE}: {row}")
    return [row | {"quality": f"no rating changes by more than {change:.4f}"}]


def measure_generated(clock: Callable, model: str, count: int) -> list[dict]:
    random = np.random.default_rng(0)
    lengths = random.integers(SAMPLE_RATE, WINDOW_SECONDS * SAMPLE_RATE, count)
    noises = [LEVEL * random.standard_normal(length, np.float32) for length in lengths]
    row, ours, theirs = race(model, [lambda extract, noise=noise: extract(noise) for noise in noises], clock)
    change = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
    return [row | {"quality": f"no clip's features move by more than {change.max():.1e} of their length"}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("corpora", type=Path, nargs="?", help="a folder that holds emotale")
    choice.add_argument("--generated", action="store_true")
    parser.add_argument("--model", default=MODEL, help="another Whisper")
    parser.add_argument(
        "--clips", type=int, help=f"by default {CLIPS}, or ten times as many of noise on a GPU"
    )
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, for a busy machine")
    arguments = parser.parse_args()
    run = measure_generated if arguments.generated else partial(measure, arguments.corpora)
    count = arguments.clips or CLIPS * (10 if arguments.generated and device().type == "cuda" else 1)
    print(*run(time.process_time if arguments.cpu_time else time.perf_counter, arguments.model, count))


if __name__ == "__main__":
    main()
