"""The checks that evaluators and measures share, since both give figures by name."""

import math
import pickle
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from zoo.contracts.masks import Undefined
from zoo.testing.subject import expect


def expect_figures(figures: Mapping[str, Any]) -> None:
    for name, value in figures.items():
        is_figure = isinstance(value, Real) and math.isfinite(value)
        expect(
            is_figure or isinstance(value, Undefined),
            f"{name} is {value!r}. Give a finite number, or zoo.Undefined with the reason.",
        )


def expect_one_answer(plugin: Any, answer: Callable[[Any], object], question: str) -> None:
    """The `plugin` must give the same `answer` again, and so must a copy that was pickled."""
    first = repr(answer(plugin))
    expect(first == repr(answer(plugin)), f"One {question} gives two answers.")
    sent = pickle.loads(pickle.dumps(plugin))
    expect(first == repr(answer(sent)), "A worker's copy answers differently.")
