"""The branches and loops of `support/traceable.py` as ONNX's If and Loop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from timbrel.serving.onnx.graph import Described, Graph
from timbrel.serving.onnx.tracing import REPLACEMENTS, Traced, examples, graph_of, named, translates
from timbrel.support.traceable import branch, repeat, stacked


@translates(branch, table=REPLACEMENTS)
def _branch(condition: Traced, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Traced:
    graph, results = condition.graph, []

    def record(side: Callable[[], Any]) -> list[Described]:
        results.append(side())
        return _described(graph, results[-1])

    first, second = graph.body([], lambda: record(then)), graph.body([], lambda: record(otherwise))
    name = graph.node("If", condition.name, then_branch=first, else_branch=second)
    return Traced(graph, name, examples(results[0 if condition.example else 1]))


@translates(repeat, table=REPLACEMENTS)
def _repeat(going_on: Callable[..., Any], step: Callable[..., Any], *state: Any) -> tuple[Traced, ...]:
    graph = graph_of(state)
    inside, after = ([Traced(graph, graph.name(), examples(each)) for each in state] for _ in range(2))

    def record() -> list[Described]:
        stepped = step(*inside)
        return _described(graph, going_on(*stepped), *stepped)

    body = graph.body([(graph.name(), 0), (graph.name(), True), *_described(graph, *inside)], record)
    inputs = ["", *(named(graph, each) for each in (going_on(*state), *state))]
    graph.nodes("Loop", inputs, [each.name for each in after], body=body)
    return tuple(after)


@translates(stacked, table=REPLACEMENTS)
def _stacked(count: Traced, item: Callable[[Traced], Traced]) -> Traced:
    graph, items = count.graph, []
    index, going_on = Traced(graph, graph.name(), 0), Traced(graph, graph.name(), True)

    def record() -> list[Described]:
        items.append(item(index))
        return _described(graph, going_on, *items)

    body = graph.body(_described(graph, index, going_on), record)
    name = graph.node("Loop", count.name, graph.constant(True), body=body)
    return Traced(graph, name, np.stack(examples(items) * int(count.example)))


def _described(graph: Graph, *values: Any) -> list[Described]:
    return [(named(graph, value), examples(value)) for value in values]
