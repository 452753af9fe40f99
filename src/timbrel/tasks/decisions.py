"""What the gate found for a model, and what became of it. The registry and the report share these."""

import json
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from timbrel.metrics.bootstrap import PairedDifference
from timbrel.support.schema import DictOf, Record, plain

MAX_STORED_LENGTH = 5000  # MLflow limits a tag's length
STORED_DIFFERENCE = Record(PairedDifference, plain("challenger champion low high clips"))
STORED_SLICES = DictOf(STORED_DIFFERENCE)


@dataclass(frozen=True)
class GateFigures:
    metric: str
    against: str
    confidence: float
    overall: PairedDifference
    emotions: dict[str, PairedDifference] = field(default_factory=dict)
    """The difference within each emotion, and within other guarded slices such as `language: Danish`."""
    parts: dict[str, PairedDifference] = field(default_factory=dict)
    """The differences as recorded, under conditions and under the worst condition. `overall` is the mean of
    the first two."""
    rates: dict[str, list[float]] = field(default_factory=dict)
    """The target's rates as recorded: the challenger's and, if there is one, the champion's."""
    left_out: int = 0
    """How many test clips were left out because either model trained on their audio or their speaker."""
    against_version: int | None = None

    @classmethod
    def from_text(cls, text: str) -> Self | None:
        stored = json.loads(text)
        if "metric" not in stored:
            return None
        return cls(
            stored["metric"],
            stored["against"],
            stored["confidence"],
            STORED_DIFFERENCE.read(stored),
            STORED_SLICES.read(stored["emotions"], {}),
            STORED_SLICES.read(stored.get("parts", {}), {}),
            stored.get("rates", {}),
            stored["left_out"],
            stored["against_version"],
        )

    def to_text(self) -> str:
        """JSON that fits in an MLflow tag. Numbers are rounded, and `emotions` is dropped if need be."""
        stored = STORED_DIFFERENCE.write(self.overall) | {
            "metric": self.metric,
            "against": self.against,
            "confidence": self.confidence,
            "emotions": STORED_SLICES.write(self.emotions, {}, ""),
            "parts": STORED_SLICES.write(self.parts, {}, ""),
            "rates": self.rates,
            "left_out": self.left_out,
            "against_version": self.against_version,
        }
        rounded = json.loads(json.dumps(stored), parse_float=lambda text: round(float(text), 4))
        text = json.dumps(rounded, separators=(",", ":"))
        return text if len(text) < MAX_STORED_LENGTH else replace(self, emotions={}).to_text()


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    figures: GateFigures | None = None
    """None where no fair comparison could be made."""


Outcome = Literal["promoted", "champion", "refused", "withheld", "replaced"]
"""`champion` means that the model was promoted earlier and still serves, and `replaced` that it once served.
`withheld` means that it passed the gate in a run that may not move an alias."""


@dataclass(frozen=True)
class Decision:
    """The status of one published model version."""

    name: str
    version: int
    outcome: Outcome
    reason: str
    figures: GateFigures | None
    champion: int | None
