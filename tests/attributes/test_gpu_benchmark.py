import runpy
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_gpu_benchmark_runs_in_miniature_on_whatever_device_there_is():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "dense_speed.py"))
    experiment, *races = benchmark["measure_gpu"](
        (64, 64), epochs=4, race_widths=(16,), depths=(2,), widths=(8,)
    )
    assert experiment["work"].endswith(f"{2 * 3 * 3 * 4} networks")
    assert [race["work"] for race in races] == ["Dense training, stack of 12, 2 x 16"]
