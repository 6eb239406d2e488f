"""Reads gpupinn's exports and models with NumPy, VTK and the Python example.

From the repository's root: GPUPINN=path/to/gpupinn python tests/readers.py
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLImageDataReader

ROOT = Path(__file__).resolve().parent.parent
ROUNDING = {"rtol": 1e-9, "atol": 1e-10}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


def gpupinn(*arguments, codes=(0,)):
    done = run(os.environ["GPUPINN"], *arguments)
    if done.returncode not in codes:
        raise AssertionError(f"exit code {done.returncode}\n{done.stderr}")


def train(scenario, folder, settings, codes=(0,)):
    options = [word for setting in settings for word in ("--set", setting)]
    path = ROOT / "scenarios" / f"{scenario}.ron"
    gpupinn("train", path, "--out", folder, *options, codes=codes)
    return folder / "model.safetensors"


def example(model, points):
    words = [",".join(str(number) for number in point) for point in points]
    return run(sys.executable, ROOT / "examples" / "evaluate.py", model, *words)


def whole_cells(inside):
    """For each cell of a grid, whether all its corners are inside."""
    corners = np.lib.stride_tricks.sliding_window_view(inside, (2,) * inside.ndim)
    return corners.reshape(-1, 2**inside.ndim).all(axis=1)


class Exports:
    """The tests for one scenario, on a grid. A subclass describes the scenario."""

    count = 12

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.model = train(cls.scenario, cls.folder, cls.settings)
        cls.dims = len(cls.low)
        cls.axes = "xyz"[: cls.dims]
        grid = ("--grid", str(cls.count), "--gradient")
        for name in ("grid.csv", "grid.npy", "grid.vti"):
            gpupinn("eval", cls.model, *grid, "--out", cls.folder / name)

        cls.table = np.genfromtxt(cls.folder / "grid.csv", delimiter=",", names=True)
        cls.rows = np.column_stack([cls.table[name] for name in cls.table.dtype.names])
        cls.points = cls.rows[:, : cls.dims]
        cls.inside = cls.contains(*cls.points.T)
        cls.image = cls.read_image(cls.folder / "grid.vti")

    @staticmethod
    def read_image(path):
        reader = vtkXMLImageDataReader()
        reader.SetFileName(str(path))
        reader.Update()
        return reader.GetOutput()

    def field(self, column="{}"):
        """u from the table, or with "d{}_dx" a derivative, at the points inside."""
        parts = [self.table[column.format(part)][self.inside] for part in self.parts]
        return sum(unit * part for unit, part in zip((1, 1j), parts))

    def point_array(self, name, image=None):
        return vtk_to_numpy((image or self.image).GetPointData().GetArray(name))

    def test_model_is_of_the_intended_kind(self):
        report = json.loads((self.folder / "report.json").read_text())
        self.assertEqual({stage["method"] for stage in report["stages"]}, {self.method})
        self.assertIn(report["cells"], self.cells)

    def test_csv_has_the_documented_columns(self):
        slopes = [f"d{part}_d{axis}" for part in self.parts for axis in self.axes]
        expected = (*self.axes, *self.parts, "uncertainty", *slopes)
        self.assertEqual(self.table.dtype.names, expected)

    def test_grid_spans_the_domain_with_x_fastest(self):
        ticks = np.linspace(self.low, self.high, self.count).T
        nodes = np.meshgrid(*ticks[::-1], indexing="ij")[::-1]
        assert_allclose(self.points.T, [axis.ravel() for axis in nodes], **ROUNDING)

    def test_only_points_outside_are_nan(self):
        self.assertTrue(np.isfinite(self.rows[self.inside]).all())
        self.assertTrue(np.isnan(self.rows[~self.inside, self.dims :]).all())

    def test_values_are_the_exact_solution(self):
        assert_allclose(
            self.field(), self.exact(*self.points[self.inside].T), atol=0.01
        )

    def test_gradient_is_that_of_the_exact_solution(self):
        points, step = self.points[self.inside], 1e-6
        for axis, shift in zip(self.axes, step * np.eye(self.dims)):
            rise = self.exact(*(points + shift).T) - self.exact(*(points - shift).T)
            assert_allclose(self.field("d{}_d" + axis), rise / (2 * step), atol=0.1)

    def test_uncertainty_is_of_the_size_of_the_error(self):
        uncertainty = self.table["uncertainty"][self.inside]
        error = self.field() - self.exact(*self.points[self.inside].T)
        self.assertTrue((uncertainty > 0).all())
        ratio = np.linalg.norm(uncertainty) / np.linalg.norm(error)
        self.assertTrue(1 / 30 < ratio < 30, ratio)

    def test_npy_holds_the_csv(self):
        array = np.load(self.folder / "grid.npy")
        shape = (self.count,) * self.dims + self.rows.shape[1:]
        assert_array_equal(array, self.rows.reshape(shape), strict=True)

    def test_points_from_numpy_keep_their_order(self):
        order = np.random.default_rng(0).permutation(len(self.points))
        given, found = self.folder / "given.npy", self.folder / "found.npy"
        np.save(given, np.asfortranarray(self.points[order]))
        gpupinn("eval", self.model, "--points", given, "--gradient", "--out", found)
        assert_allclose(np.load(found), self.rows[order], **ROUNDING)

    def test_vti_has_the_points_of_the_csv(self):
        image, flat = self.image, (0, 3 - self.dims)
        steps = np.subtract(self.high, self.low) / (self.count - 1)
        assert_allclose(image.GetOrigin(), np.pad(self.low, flat), **ROUNDING)
        assert_allclose(image.GetSpacing()[: self.dims], steps, **ROUNDING)
        points = [image.GetPoint(ix) for ix in range(image.GetNumberOfPoints())]
        assert_allclose(points, np.pad(self.points, ((0, 0), flat)), **ROUNDING)

    def test_vti_has_the_values_of_the_csv(self):
        scalars = self.image.GetPointData().GetScalars()
        self.assertEqual(scalars.GetName(), self.parts[0])
        for name in (*self.parts, "uncertainty"):
            assert_array_equal(self.point_array(name), self.table[name])
        for part in self.parts:
            gradient = self.point_array(f"d{part}")
            for ix, axis in enumerate(self.axes):
                assert_array_equal(gradient[:, ix], self.table[f"d{part}_d{axis}"])
            self.assertFalse(gradient[self.inside, self.dims :].any())

    def test_vti_hides_points_outside_and_their_cells(self):
        image = self.image
        shown = [image.IsPointVisible(ix) for ix in range(image.GetNumberOfPoints())]
        assert_array_equal(shown, self.inside)
        whole = whole_cells(self.inside.reshape((self.count,) * self.dims))
        shown = [image.IsCellVisible(ix) for ix in range(image.GetNumberOfCells())]
        assert_array_equal(shown, whole)
        # VTK also hides a cell for its points, so the cells' own mask needs a look.
        assert_array_equal(vtk_to_numpy(image.GetCellGhostArray()) == 0, whole)

    def test_example_agrees_with_eval(self):
        done = example(self.model, self.points[self.inside])
        self.assertEqual(done.returncode, 0, done.stderr)
        values = [complex(line) for line in done.stdout.split()]
        assert_allclose(values, self.field(), **ROUNDING)


class Ellipse(Exports, unittest.TestCase):
    """One cell. Real and masked, with unequal sides, away from the origin."""

    scenario, method, cells = "ib1_disc", "cells", [1]
    settings = ("domain=Ellipse(center: (0.5, -0.25), radii: (1, 0.5))",)
    parts, low, high = ("u",), (-0.5, -0.75), (1.5, 0.25)

    @staticmethod
    def contains(x, y):
        return np.hypot(x - 0.5, 2 * (y + 0.25)) <= 1

    @staticmethod
    def exact(x, y):
        return np.exp(x) * np.cos(y)


class Network(Ellipse):
    """The same by a trained network."""

    method, cells = "LM", [None]
    settings = (
        *Ellipse.settings,
        "network=(depth: 2, width: 12, activation: Tanh)",
        "training.tolerance=1e-4",
    )


class Hole(Exports, unittest.TestCase):
    """Cut cells of many sizes, round a source in a hole."""

    scenario, method, cells = "ib1_disc", "cells", range(10, 1000)
    settings = (
        "domain=Difference([Ball(center: (0, 0), radius: 1), Ball(center: (0.4, 0), radius: 0.3)])",
        "exact=ln((x - 0.2)^2 + y^2)",
        "network.terms=false",
        "training.tolerance=1e-4",
    )
    parts, low, high = ("u",), (-1, -1), (1, 1)

    @staticmethod
    def contains(x, y):
        return (np.hypot(x, y) <= 1) & (np.hypot(x - 0.4, y) >= 0.3)

    @staticmethod
    def exact(x, y):
        return np.log((x - 0.2) ** 2 + y**2)


class Duct(Exports, unittest.TestCase):
    """Complex, on several cells, with grid points on the outline."""

    scenario, method, cells = "duct", "cells", range(2, 100)
    settings = ("k=20", "network.terms=false")
    parts, low, high = ("re", "im"), (0, 0), (1, 0.25)

    @staticmethod
    def contains(x, y):
        return np.full(x.shape, True)

    @staticmethod
    def exact(x, y):
        return np.exp(20j * x)


class Ball(Exports, unittest.TestCase):
    """Plane and evanescent waves. Complex and masked, in space."""

    scenario, method, cells = "shell_to_ball", "plane waves", [1]
    settings = (
        "k=1",
        "r=sqrt((x - 4)^2 + (y - 1)^2 + (z + 2)^2)",
        "data.0.points=600",
    )
    parts, low, high = ("re", "im"), (-1, -1, -1), (1, 1, 1)

    @staticmethod
    def contains(x, y, z):
        return x**2 + y**2 + z**2 <= 1

    @staticmethod
    def exact(x, y, z):
        r = np.sqrt((x - 4) ** 2 + (y - 1) ** 2 + (z + 2) ** 2)
        return np.exp(1j * r) / r

    def test_some_waves_are_evanescent(self):
        with safe_open(self.model, framework="numpy") as file:
            [layer] = json.loads(file.metadata()["gpupinn"])["cells"]["layers"]
        self.assertTrue(any(any(run["growth"]) for run in layer["runs"]))

    def test_slice_is_a_plane_of_the_grid(self):
        ix, shape = 3, (self.count,) * 3
        plane = self.rows.reshape(*shape, -1)[:, ix]
        grid = ("--grid", str(self.count), "--slice", f"y={plane[0, 0, 1]}")
        for name in ("slice.npy", "slice.vti"):
            gpupinn(
                "eval", self.model, *grid, "--gradient", "--out", self.folder / name
            )
        assert_allclose(np.load(self.folder / "slice.npy"), plane, **ROUNDING)
        image, rows = self.read_image(self.folder / "slice.vti"), np.vstack(plane)
        points = [image.GetPoint(ix) for ix in range(image.GetNumberOfPoints())]
        assert_allclose(points, rows[:, :3], **ROUNDING)
        assert_allclose(self.point_array("re", image), rows[:, 3], **ROUNDING)
        nodes = ~np.isnan(plane[..., 3])
        shown = vtk_to_numpy(image.GetCellGhostArray()) == 0
        assert_array_equal(shown, whole_cells(nodes))


class Refusals(unittest.TestCase):
    """The example must not evaluate a part of a model as if it were the whole."""

    def check(self, scenario, cause):
        # One step gives an unreliable result, and so the exit code 1, but also a model.
        network = ("network.width=4", "training.stages=[Lm(steps: 1)]")
        for settings in ((), network):
            with self.subTest(settings), tempfile.TemporaryDirectory() as folder:
                model = train(scenario, Path(folder), settings, codes=(0, 1))
                done = example(model, [(0.1, 0.2)])
                self.assertEqual((done.returncode, done.stdout), (1, ""))
                self.assertIn(cause, done.stderr)

    def test_several_sides(self):
        self.check("inclusion", "several sides")

    def test_terms_of_a_corner(self):
        self.check("l_shape", "singular terms")

    def test_known_field_of_a_source(self):
        self.check("point_source", "singular terms")


if __name__ == "__main__":
    unittest.main()
