"""The life of machine code."""

import subprocess
import sys

import pytest

FREED_IN_A_CYCLE = """
import gc
from minigraph.compiler.native import jit

for _ in range(30):
    cycle = [jit.compile_module("define i32 @f(i32 %a) {\\nret i32 %a\\n}")]
    cycle.append(cycle)
    del cycle
    gc.collect()
"""


def test_the_collector_may_free_it():
    pytest.importorskip("llvmlite")
    assert subprocess.run([sys.executable, "-c", FREED_IN_A_CYCLE]).returncode == 0
