"""The network design and the training schedule that a task's settings describe."""

from timbrel.models.dense import Design
from timbrel.models.dense_training import Schedule
from timbrel.tasks.dense.examples import Examples
from timbrel.tasks.dense.settings import DenseSettings


def design_of(settings: DenseSettings, inputs: int, outputs: int) -> Design:
    return Design(
        inputs=inputs,
        outputs=outputs,
        depth=settings.depth,
        width=settings.width,
        activation=settings.activation,
        normalisation=settings.normalisation,
        residual=settings.residual,
        batch_norm_momentum=settings.batch_norm_momentum,
        input_dropout=settings.input_dropout,
        dropout=settings.dropout,
    )


def schedule_of(settings: DenseSettings, examples: Examples) -> Schedule:
    # In large batches, a small corpus gives too few steps to learn from its copies.
    fitting_batch_size = min(max(examples.epoch_rows // 16, 64), 256)
    return Schedule(
        epochs=settings.epochs,
        stop_epoch=settings.stop_epoch,
        epoch_rows=examples.epoch_rows,
        batch_size=settings.batch_size or fitting_batch_size,
        learning_rate=settings.learning_rate,
        max_norm=settings.max_norm,
        precision=settings.precision,
    )
