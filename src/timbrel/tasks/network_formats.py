"""The stored form of dense networks, which every task's models hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from timbrel.models.dense import Design, Networks
from timbrel.support.schema import ARRAY, Arrays, DictOf, Record, plain


class _Tensor:
    def write(self, value: torch.Tensor, arrays: Arrays, path: str) -> Any:
        return ARRAY.write(value.numpy(force=True), arrays, path)

    def read(self, stored: Any, arrays: Mapping[str, np.ndarray]) -> torch.Tensor:
        return torch.tensor(ARRAY.read(stored, arrays))


TENSOR = _Tensor()
DESIGN = Record(
    Design,
    plain("inputs outputs depth width activation normalisation residual batch_norm_momentum")
    | plain("input_dropout dropout"),
)
NETWORKS = Record(Networks, {"design": DESIGN, "weights": DictOf(TENSOR)})
