"""Problems that a user can fix. The command line prints these without a traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

Wording = str
"""Text for people to read. Fingerprints skip a value annotated with it, so rewording reruns no stage."""


class TimbrelError(Exception):
    """The root of Timbrel's errors. A message names what was found and what to do."""


class SettingsError(TimbrelError):
    """A parameter is misspelt or out of range."""


class CorpusError(TimbrelError):
    """A corpus cannot be used as it is."""


class AudioError(TimbrelError):
    """A recording cannot be decoded, or holds nothing to score."""


class BadAudioError(AudioError):
    """Carries the kind of fault, by which a corpus check groups its findings."""

    def __init__(self, message: str, kind: str = "undecodable") -> None:
        super().__init__(message)
        self.kind = kind


class TrainingError(TimbrelError):
    """A model cannot be fitted to this data with these settings."""


class BundleError(TimbrelError):
    """A stored model is damaged, or from a newer release."""


class RegistryError(TimbrelError):
    """The registry does not hold what was asked for."""


class ServiceError(TimbrelError):
    """A shared service does not answer."""


class MissingExtraError(TimbrelError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        from timbrel.support.dependencies import dependencies

        packages = " ".join(f'"{requirement}"' for requirement in dependencies(extra))
        super().__init__(f"{purpose} needs the '{extra}' extra. Install it with: pip install {packages}")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return TimbrelError, (str(self),)  # so that it can come back from a cluster's worker


def is_out_of_memory(description: str) -> bool:
    """Whether an error's text reports a lack of memory, in the words of NumPy, PyTorch or CUDA."""
    return bool(re.search(r"out of memory|MemoryError|allocate|alloc_failed|bad_alloc", description, re.I))


@contextmanager
def within_memory(task: str) -> Iterator[None]:
    """Turn running out of memory while fitting a task's models into an error that says what to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(f"{type(error).__name__} {error}"):
            raise
        raise TrainingError(
            f"The {task} model does not fit in memory. Make it smaller under tasks.{task}.model and "
            "search.space, for example with a lower `width` or `depth`, or free some memory and run again."
        ) from None
