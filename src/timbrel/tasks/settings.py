"""What the pipeline asks of either task's `model` section, without importing a model."""

from abc import abstractmethod

from timbrel.settings import Settings


class ModelSettings(Settings):
    @abstractmethod
    def views(self) -> list[str]:
        """The feature views that training with these settings reads."""

    def noise_folders(self) -> list[str]:
        """Folders of recordings, outside the corpus, that training mixes in."""
        return []
