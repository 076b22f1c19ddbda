"""One path through a function: its programs, and their replay on real arrays.

The first program is *unmasked*: it leaves out the masks, and the other steps that only clear away a NaN. If they were
needed, the NaN shows in the result, and a *masked* program runs instead. If either underflows, one that is *checked*
for what that loses does, and a *wide* one if that is not finite.
"""

from typing import Any

import numpy as np

from ... import ops, tree
from ...core import Array, Function, Options, as_computed, walk
from ...objects import is_object
from ...ops import Node, notes_of
from ...ops.base.scope import CannotTrace, FaultyGradient, Refusal
from ...ops.base.underflow import underflow_count
from ...stable import faults
from ...stable.passes import Pass
from ..executors.runner import ExecutorChoice, Runner
from .arguments import is_static, on_dask
from .captures import take_snapshot
from .lowering import lower_graph, where_nan_could_hide
from .placeholders import STORED, TRACING, ArgumentSpec, Ending, Run, outputs_of, run_on_placeholders

MOST_ENTRIES_TO_DIAGNOSE = 50_000_000
SHORTCUT_CALLS = 20  # how many calls skip a program after it has left the range, as it may well do again
AFTER_UNDERFLOW = {  # the passes that take over from a plain one
    Pass.UNMASKED: [Pass.UNMASKED_CHECKED, Pass.MASKED_CHECKED, Pass.WIDE],
    Pass.MASKED: [Pass.MASKED_CHECKED, Pass.WIDE],
}
OFF_PATH = object()  # what a replay gives if a decision comes out otherwise


class Trace:
    """One path through the function. With a reason `why_eager`, it only stands for running the function as written."""

    def __init__(
        self, f: Function, args: Any, options: Options, data: list[Any], wanted: str, why_eager: str | None = None
    ) -> None:
        self.f, self.wanted, self.why_eager = f, wanted, why_eager
        self.remote = [k for k, x in enumerate(data) if on_dask(x)]
        given, arrays = tree.leaves((args, options)), iter(data)
        self.snapshot = take_snapshot([f, *(x for x in given if is_static(x) and (callable(x) or not is_object(x)))])
        if any(is_object(x) and not callable(x) for x in given):
            self.why_eager = "an argument is an object"
        self.outline = tree.map_leaves(lambda x: x if is_static(x) else ArgumentSpec(x, next(arrays)), (args, options))
        self.passes: list[Pass] = []  # to try in turn, until the result is finite
        self.programs: dict[Pass, tuple[Runner, Ending]] = {}  # each is made when it is first needed
        self.runner: Runner | None = None  # that ran last
        self.has_failed = self.has_gradients = False
        self.shortcut: list[Pass] = []  # the passes to try instead, for so many calls
        self.shortcut_calls = 0
        try:
            if not self.why_eager:
                self._trace(data)
        except CannotTrace as error:
            if self.remote:
                raise CannotTrace(f"This function cannot run on Dask data, because {error}.") from error
            error.withdraw()
            self.why_eager, self.has_failed = str(error), error.__cause__ is not None
        if self.why_eager and not why_eager:
            self.snapshot.note_draws()
            self.snapshot.undo_draws()

    def _trace(self, data: list[Any]) -> None:
        """Choose the passes to try. The first is unmasked wherever a NaN would show that it is not enough."""
        before = underflow_count()
        run = self._first_run(data)
        graph = walk(run.outputs, as_computed)
        self.has_gradients = bool(run.alarm) or any(node.requires_grad for node in graph)
        if _reads_outer_variable(graph, run.placeholders):
            self.why_eager = "the function uses a variable from outside"
            return
        guarded = where_nan_could_hide(graph)
        careful = [Pass.MASKED, Pass.WIDE] if run.alarm else [Pass.MASKED]
        if run.kind is Pass.WIDE:
            self._add_program(Pass.WIDE, run, None)
            passes = [Pass.WIDE]
        elif any(notes_of(node).is_gradient for node in guarded):
            passes = careful
        else:
            has_skipped_guard = self._add_program(Pass.UNMASKED, run, guarded)
            passes = [Pass.UNMASKED, *careful] if has_skipped_guard or self.has_gradients else [Pass.UNMASKED]
        self.runner = self._program(passes[0], data)[0]
        if underflow_count() != before:  # in constants, so no replay would see it
            passes = _after_underflow(passes[0], passes) or passes
        self.passes = passes[-1:] if self.runner.is_lazy else passes  # a NaN could not be seen in time

    def _first_run(self, data: list[Any]) -> Run:
        """Return an unmasked run, or a wide one if the function draws numbers or reads a file, and so runs once."""
        if self.snapshot.volatility or self.snapshot.may_draw:
            run = self._run(Pass.WIDE, data)
            self.snapshot.note_draws()
            if self.snapshot.is_volatile:
                return run
        run = self._run(Pass.UNMASKED, data)
        self.snapshot.note_draws()
        return run

    def _run(self, kind: Pass, data: list[Any]) -> Run:
        """Return a run with this kind of pass, or with a wide one if Python would act on a fault of that kind."""
        try:
            return run_on_placeholders(self.f, self.outline, data, kind, self.snapshot)
        except FaultyGradient as error:
            error.withdraw()
            return self._run(Pass.WIDE, data)

    def _program(self, kind: Pass, data: list[Any]) -> tuple[Runner, Ending]:
        if kind not in self.programs:
            run = self._run(kind, data)
            is_unmasked = run.kind is Pass.UNMASKED_CHECKED
            self._add_program(kind, run, where_nan_could_hide(walk(run.outputs, as_computed)) if is_unmasked else None)
        return self.programs[kind]

    def _add_program(self, kind: Pass, run: Run, guarded: set[Node] | None) -> bool:
        """Make the run's program, and return whether that has skipped a guard."""
        program, has_skipped_guard = lower_graph(run.placeholders, run.outputs + run.alarm, guarded, bool(self.remote))
        if self.remote:
            from ..executors.cluster import OnDask  # Dask is an extra

            self.programs[kind] = OnDask(program, self.remote, self.wanted), run.ending
        else:
            self.programs[kind] = Runner(program, self.wanted), run.ending
        return has_skipped_guard

    @property
    def choice(self) -> ExecutorChoice:
        return self.runner.choice if self.runner else ExecutorChoice("eager", str(self.why_eager))

    def replay(self, args: Any, options: Options, data: list[Any]) -> Any:
        """Return the function's result, or OFF_PATH."""
        if not self.passes:
            return self.run_as_written(args, options)
        passes = self.shortcut if self.shortcut_calls > 0 else self.passes
        self.shortcut_calls -= 1
        return self._try_passes(passes, args, options, data)

    def _try_passes(self, passes: list[Pass], args: Any, options: Options, data: list[Any]) -> Any:
        for kind in passes:
            try:
                runner, ending = self._program(kind, data)
            except Refusal as error:  # a user's rule may take the first pass's gradients, and no others
                if self.remote:
                    raise
                error.withdraw()
                return self.run_as_written(args, options)
            self.runner, before = runner, underflow_count()
            try:
                values, is_finite = runner.run(data)
            except (ValueError, IndexError):  # the function may not have come to that step, or may catch the error
                if self.remote:
                    raise
                return OFF_PATH if ending.has_decisions else self.run_as_written(args, options)
            if underflow_count() != before and (checked := _after_underflow(kind, passes)):
                self._start_with(checked)
                return self._try_passes(checked, args, options, data)
            if ending.is_off_path(values, data):
                return OFF_PATH
            if ending.fails_requirement(values):
                return self._fail_requirement(args, options, ending.errors)
            if is_finite:
                if kind is not passes[0]:
                    self._start_with(passes[passes.index(kind) :])
                return ending.result(values)
        if self.has_gradients:
            self._warn(args, options, data)
        return ending.result(values)

    def _start_with(self, passes: list[Pass]) -> None:
        """Skip the passes before these. Data that needs masks goes on needing them, but an underflow may pass."""
        if passes[0] is Pass.MASKED:
            self.passes = passes
        else:
            self.shortcut, self.shortcut_calls = passes, SHORTCUT_CALLS

    def run_as_written(self, args: Any, options: Options) -> Any:
        """Call the function on copies of its caller's arrays, and with any random numbers that tracing drew."""
        self.snapshot.undo_draws()
        args, options = tree.map_leaves(lambda x: x.copy("K") if type(x) is np.ndarray else x, (args, options))
        return self.f(*args, **options)

    def _fail_requirement(self, args: Any, options: Options, errors: list[Exception]) -> Any:
        """Return what the function itself makes of arguments that fail a requirement. Most often it raises."""
        if self.remote:
            causes = dict.fromkeys(map(str, errors))
            raise type(errors[0])(" Or: ".join(causes))
        return self.run_as_written(args, options)

    def _warn(self, args: Any, options: Options, data: list[Array]) -> None:
        """Warn of a result that is not finite.

        An eager run has the graph as written, so it can name the op to blame.
        """
        if not self.remote and sum(x.size for x in data) <= MOST_ENTRIES_TO_DIAGNOSE and not self.snapshot.is_volatile:
            args, options = tree.map_leaves(lambda x: x if is_static(x) else ops.as_node(x), (args, options))
            if not all(np.isfinite(x.raw_value).all() for x in outputs_of(self.f(*args, **options))):
                return
        faults.warn("The result is NaN or infinite. To see where that began, call the function on fewer rows in NumPy.")


def _after_underflow(kind: Pass, passes: list[Pass]) -> list[Pass] | None:
    """Return the passes to try instead of this one of the `passes`. Only a program with gradients has a wide one."""
    return AFTER_UNDERFLOW.get(kind) if Pass.WIDE in passes else None


def _reads_outer_variable(graph: list[Node], placeholders: list[Node]) -> bool:
    """Return whether the graph holds a variable that is not an argument. Such a function has to run eagerly."""
    first = min((node.serial for node in placeholders), default=np.inf)
    if all(ops.is_constant(node) for node in graph if node.serial < first or ops.is_variable(node)):
        return False
    if not TRACING.get() and any(node.serial < first and ops.is_traced(node) for node in graph):
        raise TypeError(STORED.format("a variable that it reads later"))
    return True
