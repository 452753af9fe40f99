"""Speech encoders are the only front ends that use a GPU. The others must not notice one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from attributes.test_front_ends import save_tiny, voice

from timbrel.features.catalogue import FRONT_ENDS, front_end
from timbrel.features.encoder import Encoder

CLIPS = [
    voice(seconds, 100 + 7 * place) for place, seconds in enumerate([0.05, 31, *np.linspace(0.3, 4, 40)])
]


@pytest.mark.parametrize("model", ["whisper", "wav2vec2", "wavlm", "hubert", "openai/whisper-tiny"])
def test_an_encoder_gives_the_cpus_features_whatever_shares_the_batch(on_both, model, tmp_path):
    if "/" not in model:
        save_tiny(model, tmp_path)

    def together_and_alone():
        encoder = Encoder(model if "/" in model else str(tmp_path))
        with ThreadPoolExecutor(encoder.clips_in_flight) as pool:
            return list(pool.map(encoder, CLIPS)), list(map(encoder, CLIPS))

    (here, _), (together, alone) = on_both(together_and_alone)
    np.testing.assert_allclose(together, here, rtol=1e-3, atol=1e-3)
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize("name", FRONT_ENDS)
def test_a_built_in_front_end_is_the_same(on_both, name):
    np.testing.assert_array_equal(*on_both(lambda: front_end.__wrapped__(name)(voice())))
