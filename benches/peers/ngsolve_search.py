"""Find NGSolve's fastest way to a true error of 1e-6, and print its Setup as JSON."""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import product
from math import inf
from time import perf_counter

import ngsolve as ng
from ngsolve_fem import Setup, fields, prepare, solve
from ngsolve_problems import PROBLEMS, Problem

TARGET = 1e-6
ORDERS = {
    "quadrilaterals": (20, 16, 14, 12, 10, 9, 8, 7, 6, 5, 4),
    "triangles": (14, 12, 10, 9, 8, 7, 6, 5, 4, 3),
    "tetrahedra": (9, 8, 7, 6, 5, 4),
}
ADAPTIVE_ORDERS = (6, 5, 7, 8, 4, 10)
ADAPTIVE_DIVISIONS = (4, 8, 12)
SHARES = (0.1, 0.01)
MOST_REFINEMENTS = 20
PATIENCE = 2
"""A way is given up once it takes this many times as long as the best."""
FINALISTS = 5


class Search:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.found: dict[Setup, float] = {}
        """The seconds of each way that reached the target."""

    def is_slow(self, seconds: float) -> bool:
        return seconds > PATIENCE * min(self.found.values(), default=inf)

    def attempts(self, setup: Setup) -> Iterator[tuple[bool, float]]:
        """For each refinement: whether it reached the target, and the seconds so far."""
        seconds, start = 0.0, perf_counter()
        for refinements, field in enumerate(fields(self.problem, setup)):
            seconds += perf_counter() - start
            is_reached = self.problem.error(field) <= TARGET
            if is_reached:
                self.found[setup._replace(refinements=refinements)] = seconds
            yield is_reached, seconds
            start = perf_counter()

    def adaptive(self) -> None:
        """Netgen refines only triangles."""
        for order, divisions, share in product(
            ADAPTIVE_ORDERS, ADAPTIVE_DIVISIONS, SHARES
        ):
            attempts = self.attempts(Setup("triangles", order, divisions, 0, share))
            for _ in range(MOST_REFINEMENTS):
                is_reached, seconds = next(attempts)
                if is_reached or self.is_slow(seconds):
                    break

    def uniform(self, elements: str) -> None:
        """From the highest order down, since a lower one needs no coarser a mesh."""
        divisions = 2
        for order in ORDERS[elements]:
            while True:
                setup = Setup(elements, order, divisions)
                is_reached, seconds = next(self.attempts(setup))
                if is_reached or self.is_slow(seconds):
                    break
                divisions += max(1, divisions // 10)

    def seconds(self, setup: Setup) -> float:
        start = perf_counter()
        solve(self.problem, setup)
        return perf_counter() - start

    def best(self) -> Setup:
        """One timing is noisy, so the fastest few are timed again."""
        finalists = sorted(self.found, key=self.found.__getitem__)[:FINALISTS]
        for setup in 2 * finalists:
            self.found[setup] = min(self.found[setup], self.seconds(setup))
        for setup in finalists:
            print(f"{self.found[setup]:.3f} s: {setup!r}", file=sys.stderr)
        return min(finalists, key=self.found.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=PROBLEMS)
    search = Search(PROBLEMS[parser.parse_args().problem]())
    prepare()
    with ng.TaskManager():
        if search.problem.is_local:
            search.adaptive()
        for elements in search.problem.meshers:
            search.uniform(elements)
        print(json.dumps({"setup": search.best()}))


if __name__ == "__main__":
    main()
