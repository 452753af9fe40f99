"""The settings that every task has in its section of `params.yaml`."""

from abc import abstractmethod
from typing import Annotated, Any, Generic, Literal, Self, TypeVar, get_args

from pydantic import Discriminator, Field, Tag, ValidationError, field_validator, model_validator

from timbrel.corpus.settings import DataSettings
from timbrel.features.view import PROFILE, Chances, Condition, Folders, Preparation, View
from timbrel.support.settings import Settings, not_a_setting, reason_for

Effect = Literal["noise", "room", "microphone", "telephone", "codec", "gain", "pauses"]

COPY: Chances = (("room", 0.5), ("noise", 0.6), ("microphone", 0.45), ("telephone", 0.25), ("codec", 0.15))
NOISY_COPY: Chances = (("noise", 1),)
MOST_DEV_CLIPS = 1000
# These settings change which augmented copies are made, and so which features must be extracted.
COPY_SETTINGS = ("copies", "most_copies", "noise.copies", "noise.lowest_snr", "noise.highest_snr")


class NoiseSettings(Settings):
    folder: str | None = None
    """A folder of noise recordings for the augmented copies, used in addition to simulated noise."""
    copies: int = Field(0, ge=0, le=8)
    """How many further augmented copies of each training clip are made with added noise only."""
    lowest_snr: float = Field(5, ge=-20, le=60)
    """The lowest signal-to-noise ratio of an augmented copy, in decibels."""
    highest_snr: float = Field(25, ge=-20, le=60)
    """The highest signal-to-noise ratio of an augmented copy, in decibels."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lowest_snr > self.highest_snr:
            raise ValueError(f"lowest_snr ({self.lowest_snr:g}) is above highest_snr ({self.highest_snr:g})")
        return self


class ModelSettings(Settings):
    preparation: Preparation = "speech"
    """How audio is prepared for the front end. `speech` removes the DC offset and pauses, and normalises the
    level. `calibrated` does the same but keeps the level, for audio whose level means the same in every
    recording. `none` leaves the audio as it is."""
    copies: int = Field(2, ge=0, le=16)
    """How many augmented copies of each training clip are made, each with a random choice of noise, room,
    microphone, telephone channel and codec."""
    most_copies: int = Field(12_000, ge=1)
    """The limit on the total number of augmented copies. A large corpus is varied enough to need fewer for
    each clip."""
    rooms: str | None = None
    """A folder of room impulse responses for the augmented copies, used in addition to simulated rooms."""
    microphones: str | None = None
    """A folder of microphone impulse responses for the augmented copies, used in addition to simulated
    microphones."""
    noise: NoiseSettings = NoiseSettings()

    @abstractmethod
    def views(self) -> list[View]:
        """The views that a model with these settings reads to predict."""

    def training_views(self) -> list[View]:
        """The views that the model trains on, including the augmented copies."""
        return [
            view.under(condition)
            for condition in (None, *self.training_conditions())
            for view in self.views()
        ]

    def evaluation_views(self) -> list[View]:
        """The views of the unaugmented audio that evaluation reads, including those of baselines."""
        return self.views()

    def training_conditions(self) -> list[Condition]:
        recipes = {f"copy {number}": self.copy_recipe(number) for number in range(self.copies)}
        recipes |= {f"noisy copy {number}": NOISY_COPY for number in range(self.noise.copies)}
        most_clips = max(self.most_copies // max(len(recipes), 1), 1)
        snr_range = self.noise.lowest_snr, self.noise.highest_snr
        return [
            Condition("train", name, (recipe,), most_clips, self.folders(), snr_range)
            for name, recipe in recipes.items()
        ]

    def copy_recipe(self, number: int) -> Chances:
        return COPY

    def folders(self) -> Folders:
        return Folders(self.noise.folder, self.rooms, self.microphones)

    def without_folders(self) -> Self:
        """These settings without their folders of noise and impulse responses, which other machines lack."""
        return self.changed({"noise.folder": None, "rooms": None, "microphones": None})


class ScoringSettings(Settings):
    conditions: tuple[Effect, ...] = get_args(Effect)
    """The recording conditions under which the search, the evaluation and the gate score a model, besides
    scoring the audio as recorded. `gain` is skipped when `preparation` is `calibrated`."""
    most_clips: int = Field(500, ge=5)
    """The most test clips that are scored under each condition."""
    noise: str | None = None
    """A folder of noise recordings to test with, instead of simulated noise. The search never uses it."""
    rooms: str | None = None
    """A folder of room impulse responses to test with, instead of simulated rooms. The search never uses
    it."""
    microphones: str | None = None
    """A folder of microphone impulse responses to test with, instead of simulated microphones. The search
    never uses it."""
    by: tuple[str, ...] = ()
    """Columns of the corpus, such as `[sex, language]`. The report gives a separate score for each of their
    values."""

    def folders(self) -> Folders:
        return Folders(self.noise, self.rooms, self.microphones)


class Range(Settings):
    """A range to search. Whole numbers are drawn if the setting takes whole numbers."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range must start above 0, not at {self.low}")
        return self


Choices = Annotated[list[Any], Field(min_length=1)]
Dimension = Annotated[
    Annotated[Choices, Tag("choices")] | Annotated[Range, Tag("range")],
    Discriminator(lambda value: "range" if isinstance(value, dict | Range) else "choices"),
]


class SearchSettings(Settings):
    trials: int = Field(8, ge=0)
    """The number of trials. The first trial uses `model` as written. With 0, `model` is trained as written
    and there is no search."""
    random_trials: int = Field(4, ge=1)
    """How many trials are drawn at random before the TPE sampler and pruning take over."""
    prune: bool = True
    """Stop a trial whose dev score is below the median of earlier trials at the same step."""
    space: dict[str, Dimension] = Field(default_factory=dict)
    """For each `model` setting to vary, a list of choices or `{low, high, log}`."""


Model = TypeVar("Model", bound=ModelSettings)
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class GateSettings(Settings):
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """The one-sided confidence level at which the paired bootstrap must show that the challenger is
    better."""
    margin: float = Field(0.05, ge=0)
    """The largest loss that the gate tolerates on one emotion or guarded slice, beyond sampling noise. It is
    measured in recall or accuracy for classes, and for ratings in RMSE divided by their standard
    deviation."""
    floor: float | None = Field(None, ge=-1, le=1)
    """The lowest test score with which a model may be promoted: a CCC, or a UAR or accuracy from 0 to 1."""
    by: tuple[str, ...] = ()
    """Columns of the corpus whose values the gate guards with `margin`, as it does each emotion. When a task
    has several corpora, each corpus is always guarded."""


class FurtherCorpus(Settings):
    corpus: str = Field(min_length=1)
    """The corpus folder. An entry of `more_corpora` may also be just this path."""
    name: Name | None = None
    """The corpus's name in reports and in `splits/`. It is also the prefix of its speakers' names."""
    data: DataSettings = DataSettings()

    @model_validator(mode="before")
    @classmethod
    def _folder_alone(cls, written: Any) -> Any:
        return {"corpus": written} if isinstance(written, str) else written


class TaskParams(Settings, Generic[Model]):
    corpus: str = Field(min_length=1)
    """The corpus folder."""
    name: Name | None = None
    """The corpus's name in the registry and in `splits/`. By default it comes from the folder's path."""
    data: DataSettings = DataSettings()
    more_corpora: tuple[FurtherCorpus, ...] = ()
    model: Model = Field({})  # type: ignore[assignment]
    search: SearchSettings = SearchSettings()
    scoring: ScoringSettings = ScoringSettings()
    gate: GateSettings = GateSettings()

    def start(self) -> Model:
        """The settings of the first trial."""
        return self.model

    def space(self) -> dict[str, Dimension]:
        """The search space. A range that changes the augmented copies is reduced to its two ends.

        Features are extracted before the search, so only a known set of copies can be tried.
        """
        return {
            path: _ends(each) if path in COPY_SETTINGS else each for path, each in self.search.space.items()
        }

    def variants(self) -> list[Model]:
        """A few model settings whose views together include every view that any trial may read."""
        variants = [self.start()]
        for path, dimension in self.space().items() if self.search.trials > 1 else ():
            # One variant for each distinct set of views keeps the product of the dimensions small.
            changed = [variant.changed({path: value}) for variant in variants for value in _ends(dimension)]
            variants = list(
                {
                    (*each.training_views(), *each.evaluation_views()): each for each in [*variants, *changed]
                }.values()
            )
        return variants

    def views(self, part: str) -> list[View]:
        """What the features stage extracts for `development` or for `test`."""
        views = [view for variant in self.variants() for view in variant.evaluation_views()]
        if part == "development":
            views += [PROFILE, *(view for variant in self.variants() for view in variant.training_views())]
            if self.search.trials and (dev := self.dev_condition()):
                views += [view.under(dev) for variant in self.variants() for view in variant.views()]
        return list(dict.fromkeys(views))

    def dev_condition(self) -> Condition | None:
        """The condition that gives each dev clip one degraded copy, with one of the simulated effects."""
        recipes = tuple(((effect, 1.0),) for effect in self._effects())
        return Condition("dev", "dev conditions", recipes, MOST_DEV_CLIPS) if recipes else None

    def test_conditions(self) -> list[Condition]:
        scoring = self.scoring
        own = {
            "noise": Folders(noise=scoring.noise),
            "room": Folders(rooms=scoring.rooms),
            "microphone": Folders(microphones=scoring.microphones),
        }
        return [
            Condition("test", effect, (((effect, 1.0),),), scoring.most_clips, own.get(effect, Folders()))
            for effect in self._effects()
        ]

    def front_ends(self) -> list[str]:
        """The front ends that the user has listed in `features`."""
        return []

    def training_folders(self) -> list[str]:
        return sorted({folder for variant in self.variants() for folder in variant.folders().named()})

    def _effects(self) -> list[Effect]:
        calibrated = self.model.preparation == "calibrated"
        return [
            effect
            for effect in dict.fromkeys(self.scoring.conditions)
            if not (calibrated and effect == "gain")
        ]

    @field_validator("corpus", mode="before")
    @classmethod
    def _one_folder(cls, corpus: Any) -> Any:
        if isinstance(corpus, list):
            raise ValueError("give one folder here, and list the others in `more_corpora`")
        return corpus

    @model_validator(mode="after")
    def _space_fits_the_model(self) -> Self:
        for path, dimension in self.search.space.items():
            if path not in self.model.flat():
                raise ValueError(f"search.space.{path} {not_a_setting(path, list(self.model.flat()))}")
            for value in _ends(dimension):
                try:
                    self.model.changed({path: value})
                except ValidationError as error:
                    reason = reason_for(error.errors()[0])
                    raise ValueError(f"search.space.{path} includes {value!r}: {reason}") from None
        return self


def _ends(dimension: Dimension) -> list[Any]:
    return [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension
