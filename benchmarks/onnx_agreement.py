"""How far an ONNX export's answers lie from those of `predict`, on 100 of a folder's recordings.

    timbrel models export attributes onnx-models --format onnx
    python benchmarks/onnx_agreement.py onnx-models corpora/emodb --python bare/bin/python

Run it in the project that made the export. `--python` is of an environment with only ONNX Runtime and NumPy.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import timbrel
from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import SAMPLE_RATE

CLIPS = 100
BARE = """
import json, sys, numpy, onnxruntime
onnxruntime.disable_telemetry_events()
session = onnxruntime.InferenceSession(sys.argv[1])
names = [output.name for output in session.get_outputs()]
runs = (session.run(None, {"samples": clip}) for clip in numpy.load(sys.argv[2]).values())
print(json.dumps([dict(zip(names, map(float, run))) for run in runs]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("export", type=Path)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()
    files = find_audio([arguments.recordings])
    clips = [decoding.load(file) for file in files[:: max(1, len(files) // CLIPS)][:CLIPS]]
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(packed := Path(scratch) / "clips.npz", *clips)
        command = [arguments.python, "-I", "-c", BARE, arguments.export / "model.onnx", packed]
        found = pd.DataFrame(json.loads(subprocess.check_output(command))).drop(columns="speech_seconds")
    expected = timbrel.load().predict(clips, rate=SAMPLE_RATE)[found.columns].astype(float)
    seconds = [len(clip) / SAMPLE_RATE for clip in clips]
    print(f"{len(clips)} clips of {min(seconds):.1f} to {max(seconds):.1f} s")
    table = {
        "largest difference": (found - expected).abs().max(),
        "deviation over clips": expected.std(),
        "answered by one only": (found.isna() != expected.isna()).sum(),
    }
    print(pd.DataFrame(table).to_string())


if __name__ == "__main__":
    main()
