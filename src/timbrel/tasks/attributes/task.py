"""Arousal, valence and dominance, as the `Task` interface asks for them."""

from timbrel.tasks.attributes.evaluation import evaluate
from timbrel.tasks.attributes.examples import rated_attributes as targets
from timbrel.tasks.attributes.model import AttributeModel
from timbrel.tasks.attributes.objective import Objective as objective
from timbrel.tasks.attributes.training import train

restore = AttributeModel.restore

__all__ = ["evaluate", "objective", "restore", "targets", "train"]
