"""Batching the calls that several threads make at the same time."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from threading import Lock
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Gatherer(Generic[Item, Result]):
    """While one thread works, the others' items queue up, and the next thread takes them all.

    So nothing waits for a timer, and a lone caller is answered at once.
    """

    def __init__(self, work: Callable[[Sequence[Item]], Iterable[Result]]) -> None:
        self._work, self._turn = work, Lock()
        self.waiting: deque[tuple[Item, Future[Result]]] = deque()

    def __call__(self, item: Item) -> Result:
        answer: Future[Result] = Future()
        self.waiting.append((item, answer))
        with self._turn:
            if not answer.done():
                self._answer_all()
        return answer.result()

    def _answer_all(self) -> None:
        items, answers = zip(*[self.waiting.popleft() for _ in range(len(self.waiting))], strict=True)
        try:
            results = list(self._work(items))
        except BaseException as error:  # every caller must get the error, or it would wait for ever
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, result in zip(answers, results, strict=True):
                answer.set_result(result)
