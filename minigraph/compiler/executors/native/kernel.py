"""Print a row's arithmetic as a loop that takes several rows at a time.

    status = kernel((*inputs, *outputs, array([rows, start, stop])))

The one argument is a Python tuple, as that makes the cheapest call. `start` is a multiple of the lanes. There must be
a row for each lane: the last group steps back over rows that are done already, so nothing past an array is read.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.values import BOOL, FLOAT64
from ...plan import Layout, Stage
from ..scalars import Row
from ..terms import Term
from .elementary import FUNCTIONS
from .ir import Code, Vector, element_type
from .memory import DATA, Source, field
from .totals import Totals

FINITE, NOT_FINITE, OTHER_LAYOUT = 0, 1, 2
PREDICATES = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
BINARY = {"add": "add", "sub": "sub", "mul": "mul", "div": "div", "logical_and": "and", "logical_or": "or"}
INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "fma": "fmuladd"}


def kernel_text(stage: Stage, row: Row, layouts: Sequence[Layout], lanes: int) -> str:
    code = _Kernel(stage, row, layouts, lanes).code
    head = "define i32 @kernel(ptr %arrays) nounwind {"
    return "\n".join([*code.globals.values(), head, *code.lines, "}"])


class _Kernel:
    def __init__(self, stage: Stage, row: Row, layouts: Sequence[Layout], lanes: int) -> None:
        self.stage, self.row, self.lanes = stage, row, lanes
        self.code = code = Code()
        self.faults = code.value(f"alloca <{lanes} x double>")  # NaN once a result is not finite
        self.totals = Totals(code, row.totals, lanes)
        code.constant(0, "double", lanes).store(self.faults)
        loads = [term for term in row.terms.values() if term.op == "load"]
        self.sources = [
            Source(code, k, spec, layout, [term for term in loads if term.detail[0] == k])
            for k, (spec, layout) in enumerate(zip(stage.inputs, layouts, strict=True))
        ]
        self.targets = [field(code, len(stage.inputs) + k, DATA) for k in range(len(stage.outputs))]
        bounds = field(code, len(stage.inputs) + len(stage.outputs), DATA)
        for k, name in enumerate(("%rows", "%start", "%stop")):
            code.do(f"{name} = load i64, ptr {code.at(bounds, k, 'i64')}")
        self._check_layouts()

        self._blocks()
        self.totals.finish()
        self._store_totals()
        is_nan = code.load(self.faults, "double", lanes).compare("uno", 0)
        is_faulty = code.value(f"icmp ne i{lanes} {code.value(f'bitcast {is_nan} to i{lanes}')}, 0")
        code.do(f"ret i32 {code.value(f'select i1 {is_faulty}, i32 {NOT_FINITE}, i32 {FINITE}')}")

    def _least(self, a: str, b: str | int) -> str:
        return self.code.value(self.code.intrinsic("smin.i64", "i64", ("i64", a), ("i64", b)))

    def _check_layouts(self) -> None:
        code, differs = self.code, "false"
        for mismatch in [mismatch for source in self.sources for mismatch in source.mismatches()]:
            differs = code.value(f"or i1 {differs}, {mismatch}")
        code.do(f"br i1 {differs}, label %refuse, label %accept")
        code.start_block("refuse")
        code.do(f"ret i32 {OTHER_LAYOUT}")
        code.start_block("accept")

    def _blocks(self) -> None:
        """The group that steps back is a block of its own, so only the end of a block has to mask lanes."""
        code, lanes = self.code, self.lanes
        size, batch_size = lanes * self.totals.block_groups, lanes * self.totals.batch_groups
        last_group, whole_groups = code.value(f"sub i64 %stop, {lanes}"), code.value(f"and i64 %stop, {-lanes}")
        with code.loop("%start", "%stop", lambda: end) as wanted:
            first = self._least(wanted, last_group)
            end = self._least(code.value(f"add i64 {wanted}, {size}"), whole_groups)
            end = code.value(f"select i1 {code.value(f'icmp eq i64 {first}, {wanted}')}, i64 {end}, i64 %stop")
            with code.loop(first, end, batch_size) as batch:
                groups = code.value(
                    f"udiv i64 {self._least(code.value(f'sub i64 {end}, {batch}'), batch_size)}, {lanes}"
                )
                with code.loop(0, groups) as group:
                    self._group(code.value(f"add i64 {batch}, {code.value(f'mul i64 {group}, {lanes}')}"), group)
                self.totals.end_batch(groups)
            done = code.splat(code.value(f"sub i64 {wanted}, {first}"), "i64", lanes)
            positions = Vector(code, f"<{', '.join(f'i64 {k}' for k in range(lanes))}>", "i64", lanes)
            self.totals.end_block(positions.compare("slt", done))

    def _group(self, first: str, group: str) -> None:
        code, lanes = self.code, self.lanes
        prefetches = [hint for source in self.sources for hint in source.seek(first, lanes)]
        values, start = dict[int, Vector](), len(code.lines)
        for k, term in self.row.terms.items():
            values[k] = self._computed(term, *(values[i] for i in term.inputs))
            self.totals.put(group, k, values[k])
        for target, step, entries in zip(self.targets, self.stage.results, self.row.results, strict=True):
            for j, k in enumerate([] if step.merge else entries):
                position = code.value(f"add i64 {first}, {code.value(f'mul i64 {j}, %rows')}") if lanes > 1 else j
                self._store(values[k], target, position)
        # In one burst, prefetches would fill the queue to memory and stall. Spread out, they overlap the arithmetic.
        code.spread(prefetches, start)

    def _store(self, x: Vector, target: str, position: Any) -> None:
        if x.element == "i1":
            x = x.convert("zext", "i8")
        else:
            faults = self.code.load(self.faults, "double", x.lanes)
            x.convert("fpext", "double").fma(0, faults).store(self.faults)
        x.store(self.code.at(target, position, x.element))

    def _store_totals(self) -> None:
        code = self.code
        for target, step, entries in zip(self.targets, self.stage.results, self.row.results, strict=True):
            if step.merge and entries:
                places = code.table([self.totals.place[self.row.totals[k]] for k in entries])
                with code.loop(0, len(entries)) as j:
                    total = self.totals.result(code.value(f"load i64, ptr {code.at(places, j, 'i64')}"))
                    self._store(total.convert("fptrunc", element_type(step.value.dtype)), target, j)

    def _computed(self, term: Term, *inputs: Vector) -> Vector:
        op, element = term.op, "i1" if term.dtype == BOOL else element_type(term.dtype)
        if op == "constant":
            return self.code.constant(term.detail, element, self.lanes)
        if op == "load":
            loaded: Vector = self.sources[term.detail[0]].load(term.detail[1])
            return loaded.compare("ne", 0) if term.dtype == BOOL else loaded
        x, *rest = inputs
        if op == "cast":
            return x.convert(_conversion(self.row.terms[term.inputs[0]].dtype, term.dtype), element)
        if op in FUNCTIONS:
            return FUNCTIONS[op](*(x.convert("fpext", "double") for x in inputs)).convert("fptrunc", element)
        if op in PREDICATES:
            return x.compare(PREDICATES[op], *rest)
        if op in BINARY:
            return x.binary(BINARY[op], *rest)
        if op in INTRINSICS:
            return x.call(INTRINSICS[op], *rest)
        if op == "where":
            return rest[1].replaced(x, rest[0])
        if op == "logical_not":
            return x.binary("xor", 1)
        assert op == "neg", op
        return -x


def _conversion(source: np.dtype[Any], target: np.dtype[Any]) -> str:
    if source.kind == "f":
        return "fpext" if target == FLOAT64 else "fptrunc"
    return "sitofp" if source.kind == "i" else "uitofp"
