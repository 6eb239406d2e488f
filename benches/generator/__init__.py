"""Draws problems with known answers. A number decides each, so a set can be drawn again."""

import numpy as np

from .boundary_values import boundary_value_problem
from .measurements import measured_problem
from .problem import Problem

__all__ = ["Problem", "draw"]

WITH_DATA = 0.45


def draw(number: int, is_gentle: bool = False) -> Problem:
    """A gentle problem is one that a small trained network may solve."""
    rng = np.random.default_rng([number, is_gentle])
    kind = measured_problem if rng.random() < WITH_DATA else boundary_value_problem
    return kind(rng, is_gentle)
