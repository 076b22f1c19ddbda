"""The core is small and stands alone, and imports point one way."""

import ast
import graphlib
import shutil
import subprocess
import sys
from pathlib import Path

import minigraph

PACKAGE = Path(minigraph.__file__).parent
ALONE = """
import sys; sys.modules["minigraph"] = None
import numpy as np
from lesson import Node, grad, log, sigmoid, sum
z, y = Node([0.75, -2]), np.array([1, 0])
a = sigmoid(z)
sum(-(y * log(a) + (1 - y) * log(1 - a))).backward()
np.testing.assert_allclose(z.grad, a.value - y)
assert grad(grad(lambda x: x**3 + 1 / x))(2) == 12.25
assert grad(lambda x: x * grad(lambda t: x * t * t)(x))(2) == 24
assert grad(lambda x: sum(grad(lambda w: sum(np.ones((3, 1)) * w * w))(x)))([1, 2]).tolist() == [6, 6]
"""


def test_the_core_is_at_most_400_lines():
    assert sum(path.read_text("utf-8").count("\n") for path in (PACKAGE / "core").glob("*.py")) <= 400


def test_the_core_works_under_another_name(tmp_path):
    shutil.copytree(PACKAGE / "core", tmp_path / "lesson")
    done = subprocess.run([sys.executable, "-c", ALONE], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def imports_of(path):
    """Those inside functions too."""
    for line in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(line, ast.ImportFrom) and line.level:
            module = path.parents[line.level - 1].joinpath(*(line.module or "").split("."))
            for name in line.names:
                files = [(module / name.name).with_suffix(".py"), module / name.name / "__init__.py"]
                files += [module.with_suffix(".py"), module / "__init__.py"]
                yield next(filter(Path.exists, files), None)


def test_no_two_files_import_each_other():
    imports = {path: set(imports_of(path)) - {None} for path in PACKAGE.rglob("*.py")}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) >= len(imports)
