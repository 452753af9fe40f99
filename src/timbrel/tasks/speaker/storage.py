"""The stored form of every speaker system. The names here are those on disk, and never change."""

from typing import Any

from timbrel.features.view import Condition, Folders, View
from timbrel.models.fusion import Fusion
from timbrel.models.gallery import Gallery
from timbrel.models.gmm import Mixtures
from timbrel.models.open_set import ImpostorScores
from timbrel.models.tag_convolution import TagConvolution
from timbrel.models.whitening import Whitening
from timbrel.support.schema import ARRAY, JSON, ListOf, Record, TupleOf, plain
from timbrel.tasks.network_formats import NETWORKS, TENSOR
from timbrel.tasks.speaker.adapted_cascade import AdaptedCascade
from timbrel.tasks.speaker.embeddings import EmbeddingExtractor
from timbrel.tasks.speaker.gmm_ubm import GmmUbm
from timbrel.tasks.speaker.paper_baselines import FrameNetwork, Perceptron, SupportVectors
from timbrel.tasks.speaker.paper_cascades import ConvolutionalCascade, DenseCascade, Tags
from timbrel.tasks.speaker.paper_network import Classifier, Standardiser
from timbrel.tasks.speaker.settings import System
from timbrel.tasks.speaker.streams import Stream, Ubm

IMPOSTORS = Record(ImpostorScores, {"scores": ARRAY, "roster_size": JSON})
CONDITION = Record(
    Condition,
    plain("purpose name most_clips")
    | {"recipes": TupleOf(TupleOf(TupleOf(JSON))), "snr_range": TupleOf(JSON)}
    | {"folders": Record(Folders, plain("noise rooms microphones"))},
)
VIEW = Record(View, plain("front_end preparation speed") | {"condition": CONDITION})
MIXTURES = Record(Mixtures, {"weights": TENSOR, "means": TENSOR, "variances": TENSOR})

STREAM = Record(
    Stream,
    plain("resolution floor cepstra centred standardised deltas assigned_by mixtures loud_frames")
    | {"band": TupleOf(JSON)},
)
UBM = Record(Ubm, {"stream": STREAM, "mixtures": MIXTURES, "means": TENSOR, "deviations": TENSOR})
WHITENING = Record(Whitening, {"centre": TENSOR, "directions": TENSOR})
EXTRACTOR = Record(
    EmbeddingExtractor, {"relevance": JSON, "spaces": ListOf(WHITENING)}, renamed={"spaces": "whitenings"}
)
GALLERY = Record(
    Gallery, {"voiceprints": ListOf(TENSOR), "tags": TENSOR, "emotion_shifts": TENSOR, "plain": JSON}
)
FUSION = Record(
    Fusion,
    {
        "spread": ARRAY,
        "weights": ARRAY,
        "bias": JSON,
        "condition_range": ARRAY,
        "networks": NETWORKS,
        "hidden_kinds": JSON,
        "rival_share": JSON,
    },
    renamed={"condition_range": "quality_range"},
)
ADAPTED_CASCADE = Record(
    AdaptedCascade,
    {
        "backgrounds": ListOf(UBM),
        "voices": EXTRACTOR,
        "gallery": GALLERY,
        "fusion": FUSION,
        "strangers": IMPOSTORS,
        "same_voice": JSON,
        "window_frames": JSON,
    },
    renamed={"voices": "extractor", "strangers": "impostors"},
)

STANDARDISER = Record(Standardiser, {"centre": ARRAY, "spread": ARRAY})
CLASSIFIER = Record(Classifier, {"scaler": STANDARDISER, "networks": NETWORKS})
TAGS = Record(Tags, {"mixtures": MIXTURES, "first_tags": ARRAY})
LAYERS = ListOf(ListOf(TENSOR))
CONVOLUTIONAL_CASCADE = Record(
    ConvolutionalCascade,
    {
        "tags": TAGS,
        "segment_frames": JSON,
        "frame_scaler": STANDARDISER,
        "score_scaler": STANDARDISER,
        "network": Record(TagConvolution, {"encoder": LAYERS, "dense": LAYERS}),
    },
)

IDENTIFIERS: dict[System, Record[Any]] = {
    "adapted-cascade": ADAPTED_CASCADE,
    "gmm-ubm": Record(GmmUbm, {"background": MIXTURES, "relevance": JSON, "shifts": TENSOR}),
    "gmm-dnn": Record(DenseCascade, {"tags": TAGS, "segment_frames": JSON, "classifier": CLASSIFIER}),
    "gmm-cnn": CONVOLUTIONAL_CASCADE,
    "gmm": TAGS,
    "dnn": Record(FrameNetwork, {"classifier": CLASSIFIER}),
    "svm": Record(
        SupportVectors, {"scaler": STANDARDISER, "vectors": ARRAY, "coefficients": ARRAY, "intercepts": ARRAY}
    ),
    "mlp": Record(Perceptron, {"classifier": CLASSIFIER}),
}
