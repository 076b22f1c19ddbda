"""Write LLVM IR as text. Vectors have Python's operators, so that the mathematics reads as mathematics."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

FLOATS = {"double": "f64", "float": "f32"}


def element_type(dtype: np.dtype[Any]) -> str:
    """The type of an array's entries in memory."""
    return f"i{8 * dtype.itemsize}" if dtype.kind != "f" else "double" if dtype.itemsize == 8 else "float"


class Code:
    """The body of one function."""

    def __init__(self) -> None:
        self.lines, self.block = ["entry:"], "entry"
        self.globals: dict[str, str] = {}

    def value(self, instruction: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def spread(self, instructions: Sequence[str], start: int) -> None:
        """Place the instructions at even intervals among the lines from `start` on."""
        length = len(self.lines) - start
        for k, instruction in reversed(list(enumerate(instructions))):
            self.lines.insert(start + k * length // len(instructions), instruction)

    def start_block(self, name: str) -> None:
        self.lines.append(f"{name}:")
        self.block = name

    @contextlib.contextmanager
    def loop(self, start: Any, stop: Any, step: int | Callable[[], str] = 1) -> Iterator[str]:
        """`for i in range(start, stop, step)`, which must run at least once. A function gives the next `i` itself."""
        name, before = f"loop{len(self.lines)}", self.block
        self.do(f"br label %{name}")
        self.start_block(name)
        at, counter = len(self.lines), self.value("")
        yield counter
        following = step() if callable(step) else self.value(f"add i64 {counter}, {step}")
        self.lines[at] += f"phi i64 [{start}, %{before}], [{following}, %{self.block}]"
        self.do(f"br i1 {self.value(f'icmp slt i64 {following}, {stop}')}, label %{name}, label %{name}.end")
        self.start_block(f"{name}.end")

    def fold(
        self, start: Any, stop: Any, initial: list[Vector], step: Callable[[str, list[Vector]], list[Vector]]
    ) -> list[Vector]:
        """`for i in range(start, stop): vectors = step(i, vectors)`, with the vectors in registers."""
        before = self.block
        with self.loop(start, stop) as i:
            at, current = len(self.lines), [replace(x, name=self.value("")) for x in initial]
            final = step(i, current)
            for k, (first, later) in enumerate(zip(initial, final, strict=True)):
                self.lines[at + k] += f"phi {first.type} [{first.name}, %{before}], [{later.name}, %{self.block}]"
        return final

    def intrinsic(self, name: str, returns: str, *args: tuple[str, Any]) -> str:
        """The text of a call, given each argument's type and value."""
        self.globals[name] = f"declare {returns} @llvm.{name}({', '.join(kind for kind, _ in args)})"
        return f"call {returns} @llvm.{name}({', '.join(f'{kind} {x}' for kind, x in args)})"

    def table(self, entries: Sequence[int]) -> str:
        name, listed = f"@table{len(self.globals)}", ", ".join(f"i64 {k}" for k in entries)
        self.globals[name] = f"{name} = private constant [{len(entries)} x i64] [{listed}]"
        return name

    def at(self, pointer: str, offset: Any, unit: str = "i8") -> str:
        return self.value(f"getelementptr {unit}, ptr {pointer}, i64 {offset}") if offset else pointer

    def load(self, pointer: str, element: str, lanes: int) -> Vector:
        return Vector(self, self.value(f"load <{lanes} x {element}>, ptr {pointer}, align 1"), element, lanes)

    def splat(self, scalar: str, element: str, lanes: int) -> Vector:
        first = self.value(f"insertelement <1 x {element}> poison, {element} {scalar}, i32 0")
        return Vector(self, first, element, 1).shuffled([0] * lanes)

    def constant(self, number: float, element: str, lanes: int) -> Vector:
        text = "0x" + struct.pack(">d", number).hex() if element in FLOATS else int(number)
        return Vector(self, f"splat ({element} {text})", element, lanes)


@dataclass
class Vector:
    code: Code
    name: str
    element: str
    lanes: int

    @property
    def type(self) -> str:
        return f"<{self.lanes} x {self.element}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, x: Vector | float) -> Vector:
        return x if isinstance(x, Vector) else self.code.constant(x, self.element, self.lanes)

    def _result(self, instruction: str, element: str = "") -> Vector:
        return Vector(self.code, self.code.value(instruction), element or self.element, self.lanes)

    def binary(self, instruction: str, other: Vector | float) -> Vector:
        prefix = "f" if self.element in FLOATS else ""
        return self._result(f"{prefix}{instruction} {self}, {self.like(other).name}")

    def compare(self, predicate: str, other: Vector | float) -> Vector:
        kind = "fcmp" if self.element in FLOATS else "icmp"
        return self._result(f"{kind} {predicate} {self}, {self.like(other).name}", "i1")

    def call(self, name: str, *others: Vector | float) -> Vector:
        args = [(self.type, self.like(x).name) for x in (self, *others)]
        return self._result(self.code.intrinsic(f"{name}.v{self.lanes}{FLOATS[self.element]}", self.type, *args))

    def convert(self, instruction: str, element: str) -> Vector:
        if element == self.element:
            return self
        return self._result(f"{instruction} {self} to <{self.lanes} x {element}>", element)

    def replaced(self, condition: Vector, other: Vector | float) -> Vector:
        """`other` where the condition holds, and this vector elsewhere."""
        return self._result(f"select {condition}, {self.like(other)}, {self}")

    def shuffled(self, picks: Sequence[int], other: Vector | None = None) -> Vector:
        """The chosen lanes of this vector followed by `other`."""
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {k}' for k in picks)}>"
        return Vector(
            self.code, self.code.value(f"shufflevector {self}, {other or self}, {mask}"), self.element, len(picks)
        )

    def store(self, pointer: str) -> None:
        self.code.do(f"store {self}, ptr {pointer}, align 1")

    def fma(self, factor: Vector | float, addend: Vector | float) -> Vector:
        return self.call("fmuladd", factor, addend)

    def __add__(self, other: Vector | float) -> Vector:
        return self.binary("add", other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self.binary("sub", other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self.binary("mul", other)

    def __truediv__(self, other: Vector | float) -> Vector:
        return self.binary("div", other)

    def __neg__(self) -> Vector:
        return self._result(f"fneg {self}")

    def __abs__(self) -> Vector:
        return self.call("fabs")

    def __lt__(self, other: Vector | float) -> Vector:
        return self.compare("olt", other)

    def __gt__(self, other: Vector | float) -> Vector:
        return self.compare("ogt", other)
