"""Print a row's arithmetic as loops over *groups* of rows, with a row in each lane of a vector.

    status = kernel((*inputs, *outputs, array([rows, start, stop])))

The one argument is a Python tuple, as that makes the cheapest call. `start` is a multiple of the lanes. There must be
a row for each lane: the last group steps back over rows that are done already, so nothing past an array is read.

A *batch* of groups fits in the first-level cache, and goes through the arithmetic in phases. One long loop would wait
on each exp and log in turn, where in a short one the processor overlaps several groups.
"""

import itertools
from collections.abc import Sequence

from ...plan import Layout, Stage
from ..scalars import Row
from ..terms import Term
from . import runs
from .batch import Batch
from .elementary import FUNCTIONS
from .instructions import computed, element_of
from .ir import Code, Vector, element_type
from .memory import DATA, Source, field
from .totals import Totals

FINITE, NOT_FINITE, OTHER_LAYOUT = 0, 1, 2
FUNCTION_TERMS = 35  # an exp or a log costs about as much as this many terms


def kernel_text(stage: Stage, row: Row, layouts: Sequence[Layout], lanes: int) -> str:
    code = _Kernel(stage, row, layouts, lanes).code
    return "\n".join([*code.globals.values(), "define i32 @kernel(ptr %arrays) nounwind {", *code.lines, "}"])


def _phases(row: Row, is_worth_it: bool) -> list[list[int]]:
    """The terms of each phase. The first reads the rows, and each exp or the like starts another.

    Constants and parameters belong to none, as they are the same for every row.
    """
    phases: list[list[int]] = [[]]
    for k, term in row.terms.items():
        if term.op in FUNCTIONS and is_worth_it:
            phases.append([])
        if k not in row.fixed:
            phases[-1 if term.inputs else 0].append(k)
    return phases


class _Kernel:
    def __init__(self, stage: Stage, row: Row, layouts: Sequence[Layout], lanes: int) -> None:
        self.stage, self.lanes = stage, lanes
        self.code = code = Code()
        differs = self._read_arguments(row, layouts)
        self.row, self.places = row, _ = runs.in_runs(row, self.sources)
        self.phases = _phases(row, stage.over_rows)
        self.phase_of = {k: phase for phase, terms in enumerate(self.phases) for k in terms}
        waiting = [i for k, n in self.phase_of.items() for i in row.terms[k].inputs if self.phase_of.get(i, n) < n]
        waiting += [k for total in row.totals for k in total.factors]
        self.batch = Batch(code, {k: element_of(row.terms[k]) for k in waiting}, lanes)
        self.faults = code.value(f"alloca <{lanes} x double>")  # NaN once a result is not finite
        self.totals = Totals(code, row.totals, self.batch)
        code.constant(0, "double", lanes).store(self.faults)

        code.do(f"br i1 {differs}, label %refuse, label %accept")
        code.start_block("refuse")
        code.do(f"ret i32 {OTHER_LAYOUT}")
        code.start_block("accept")
        self.fixed = {k: self._leaf(term) for k, term in row.terms.items() if k not in self.phase_of}
        self._blocks()
        self.totals.finish()
        self._store_totals()
        is_nan = code.load(self.faults, "double", lanes).compare("uno", 0)
        is_faulty = code.value(f"icmp ne i{lanes} {code.value(f'bitcast {is_nan} to i{lanes}')}, 0")
        code.do(f"ret i32 {code.value(f'select i1 {is_faulty}, i32 {NOT_FINITE}, i32 {FINITE}')}")

    def _least(self, a: str, b: str | int) -> str:
        return self.code.value(self.code.intrinsic("smin.i64", "i64", ("i64", a), ("i64", b)))

    def _read_arguments(self, row: Row, layouts: Sequence[Layout]) -> str:
        """Returns whether any array is laid out otherwise than the kernel expects."""
        code, inputs = self.code, self.stage.inputs
        loads = [term for term in row.terms.values() if term.op == "load"]
        self.sources = [
            Source(code, k, spec, layout, [term.detail[1] for term in loads if term.detail[0] == k], self.lanes)
            for k, (spec, layout) in enumerate(zip(inputs, layouts, strict=True))
        ]
        *self.targets, bounds = (field(code, len(inputs) + k, DATA) for k in range(len(self.stage.outputs) + 1))
        for k, name in enumerate(("%rows", "%start", "%stop")):
            code.do(f"{name} = load i64, ptr {code.at(bounds, k, 'i64')}")
        differs = "false"
        for mismatch in [mismatch for source in self.sources for mismatch in source.mismatches()]:
            differs = code.value(f"or i1 {differs}, {mismatch}")
        return differs

    def _blocks(self) -> None:
        """The group that steps back is a block of its own, so only the end of a block has to mask lanes."""
        code, lanes = self.code, self.lanes
        last_group, whole_groups = code.value(f"sub i64 %stop, {lanes}"), code.value(f"and i64 %stop, {-lanes}")
        with code.loop("%start", "%stop", lambda: end) as wanted:
            first = self._least(wanted, last_group)
            end = self._least(code.value(f"add i64 {wanted}, {lanes * self.totals.block_groups}"), whole_groups)
            end = code.value(f"select i1 {code.value(f'icmp eq i64 {first}, {wanted}')}, i64 {end}, i64 %stop")
            done = code.value(f"sub i64 {wanted}, {first}")
            with code.loop(first, end, lanes * self.batch.groups) as batch:
                self._batch(batch, end, done)
            positions = Vector(code, f"<{', '.join(f'i64 {k}' for k in range(lanes))}>", "i64", lanes)
            self.totals.end_block(positions.compare("slt", code.splat(done, "i64", lanes)))

    def _batch(self, first: str, end: str, done: str) -> None:
        code, lanes = self.code, self.lanes
        groups = self._least(
            code.value(f"udiv i64 {code.value(f'sub i64 {end}, {first}')}, {lanes}"), self.batch.groups
        )
        work = [0, *itertools.accumulate(FUNCTION_TERMS * bool(k) + len(x) + 1 for k, x in enumerate(self.phases))]
        for phase in range(len(self.phases)):
            with code.loop(0, groups) as group:
                row = code.value(f"add i64 {first}, {code.value(f'mul i64 {group}, {lanes}')}")
                self.batch.seek(group)
                for source in self.sources:
                    source.seek(row)
                hints = [hint for source in self.sources for hint in source.prefetches(self.batch.groups)]
                start = len(code.lines)
                self._phase(phase, row)
                # In one burst, prefetches would fill the queue to memory and stall. Spread out, they cost nothing.
                code.spread(
                    hints[len(hints) * work[phase] // work[-1] : len(hints) * work[phase + 1] // work[-1]], start
                )
        self.totals.add_groups(groups)
        self.totals.add_runs(self.sources, first, done, code.value(f"mul i64 {groups}, {lanes}"))

    def _phase(self, phase: int, row: str) -> None:
        code, terms, values = self.code, self.row.terms, dict(self.fixed)
        for k in [*([] if phase else self.fixed), *self.phases[phase]]:
            if terms[k].inputs:
                values.update({i: self.batch.get(i) for i in terms[k].inputs if i not in values})
                term, inputs = terms[k], [values[i] for i in terms[k].inputs]
                is_dot = term.op == runs.BY_RUNS
                values[k] = (
                    runs.dot(term, inputs, self.sources) if is_dot else computed(term, inputs, terms[term.inputs[0]])
                )
            elif k not in values:
                values[k] = self._leaf(terms[k])
            if k in self.batch.place:
                self.batch.put(k, values[k])
        for target, step, entries in zip(self.targets, self.stage.results, self.row.results, strict=True):
            for j, k in enumerate(entries):
                if not step.merge and self.phase_of.get(k, 0) == phase:
                    self._store(values[k], target, code.value(f"add i64 {row}, {code.value(f'mul i64 {j}, %rows')}"))

    def _leaf(self, term: Term) -> Vector:
        if term.op == "constant":
            return self.code.constant(term.detail, element_of(term), self.lanes)
        loaded: Vector = self.sources[term.detail[0]].load(term.detail[1])
        return loaded.compare("ne", 0) if element_of(term) == "i1" else loaded

    def _store(self, x: Vector, target: str, position: str) -> None:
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
                total = self.totals.results([self.places[k] for k in entries])
                with code.loop(0, len(entries)) as j:
                    self._store(total(j).convert("fptrunc", element_type(step.value.dtype)), target, j)
