"""An ONNX graph under construction. Values go by their names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from timbrel.support.files import hash_bytes

OPSET = 18
IR_VERSION = 9

Described = tuple[str, Any]
"""A value's name, and an example that gives its type and its number of axes."""


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, onnx.TensorProto] = {}
        self._numbers = count()

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes(operator, inputs, [self.name()], **attributes)[0]

    def nodes(self, operator: str, inputs: Sequence[str], outputs: list[str], **attributes: Any) -> list[str]:
        """Add one node that has several outputs."""
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def cast(self, name: str, dtype: Any) -> str:
        return self.node("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def constant(self, value: Any, dtype: Any = None) -> str:
        """Add a constant, named by a hash of its content so that shared weights are stored once."""
        tensor = numpy_helper.from_array(np.asarray(value, dtype))
        tensor.name = f"c{hash_bytes(tensor.SerializeToString())[:16]}"
        return self._constants.setdefault(tensor.name, tensor).name

    def body(self, inputs: Sequence[Described], record: Callable[[], Sequence[Described]]) -> onnx.GraphProto:
        """What `record` adds, as the graph of a branch or a loop."""
        outer, self._nodes = self._nodes, []
        outputs = [(self.node("Identity", name), example) for name, example in record()]
        inner, self._nodes = self._nodes, outer
        return helper.make_graph(inner, self.name(), _described(inputs), _described(outputs))

    def include(self, model: onnx.ModelProto, inputs: Mapping[str, str], output: str) -> str:
        """Add another model's nodes, fed with `inputs`, and give the name of its `output` here."""
        if next(each.version for each in model.opset_import if not each.domain) != OPSET:
            model = version_converter.convert_version(model, OPSET)
        names = {each.name: self.constant(numpy_helper.to_array(each)) for each in model.graph.initializer}
        names |= {"": "", **inputs}
        for node in _all_nodes(model.graph):
            node.name = ""
            node.input[:] = [names[name] for name in node.input]
            node.output[:] = [names.setdefault(name, self.name()) for name in node.output]
        self._nodes += model.graph.node
        return names[output]

    def model(self, inputs: Sequence[Described], outputs: Mapping[str, Described]) -> onnx.ModelProto:
        """The finished model. Its inputs may have any length, and its outputs have their examples' shapes."""
        results = []
        for public, (name, example) in outputs.items():
            self.nodes("Identity", [name], [public])
            results.append(helper.make_tensor_value_info(public, _type(example), np.shape(example)))
        used = {
            name for node in _all_nodes(helper.make_graph(self._nodes, "", [], [])) for name in node.input
        }
        constants = [tensor for name, tensor in self._constants.items() if name in used]
        graph = helper.make_graph(self._nodes, "timbrel", _described(inputs), results, constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="timbrel")

    def constant_bytes(self) -> int:
        return sum(tensor.ByteSize() for tensor in self._constants.values())


def _type(example: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.asarray(example).dtype)


def _described(values: Sequence[Described]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, _type(example), [None] * np.ndim(example))
        for name, example in values
    ]


def _all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g)
