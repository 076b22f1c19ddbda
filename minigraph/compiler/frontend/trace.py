"""One run of a function on placeholders, and its replay on real arrays.

The first program is *unmasked*: it leaves out the masks, and the other steps that only clear away a NaN. If they were
needed, the NaN shows in the result, and a *masked* program runs instead.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from ... import ops, tree
from ...core import Array, Function, Options, as_computed, walk
from ...loops import roll
from ...loops.scan import scan_op
from ...objects import is_object
from ...ops import Node, Tensor, notes_of
from ...ops.base.scope import CannotTrace, Scope
from ...stable import faults
from ...stable.loss_scaling import HIGHEST_LEVEL, TRACED_SWEEPS, TracedSweeps, loss_scale
from ...stable.masks import Masked, Unmasked
from ..executors.runner import ExecutorChoice, Runner
from .arguments import is_static, on_dask
from .captures import take_snapshot
from .conditions import checks_of
from .lowering import lower_graph, where_nan_could_hide
from .scaling import NoScaleFits, ScaledRunner, Scaling, scaling_of

MOST_ENTRIES_TO_DIAGNOSE = 50_000_000
TRACING = ContextVar("tracing", default=False)
STORED = (
    "The function stores a computed value in {}, which cannot be done under compile, as the value is unknown while "
    "the function is traced. Return it, and store it outside."
)


OFF_PATH = object()  # what a replay gives if a decision comes out otherwise


class _Run(NamedTuple):
    placeholders: list[Node]
    outputs: list[Node]  # after the result's, whether all requirements hold and whether all decisions do, if it has any
    assemble: Callable[[Sequence[Any]], Any]
    errors: list[Exception]  # of the requirements
    has_decisions: bool
    reads_layout: bool
    scaling: Scaling  # whose scales are the last arguments, and whose checks the last outputs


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
        # The data itself is not kept, only how to make placeholders for it.
        self.outline = tree.map_leaves(lambda x: x if is_static(x) else _ArgumentSpec(x, next(arrays)), (args, options))
        self.runner: ScaledRunner | None = None
        self.masked_runner: ScaledRunner | None = None
        self.may_need_masks = self.has_failed = self.has_decisions = False
        try:
            if not self.why_eager:
                self._trace(data)
        except CannotTrace as error:
            if self.remote:
                raise CannotTrace(f"This function cannot run on Dask data, because {error}.") from error
            error.withdraw()
            self.why_eager, self.has_failed = str(error), error.__cause__ is not None

    def _trace(self, data: list[Any]) -> None:
        """Make the runner, of the unmasked program wherever a NaN would show that it is not enough."""
        run = self._run_on_placeholders(Masked if self.snapshot.volatility else Unmasked, data)
        graph = walk(run.outputs, as_computed)
        self.has_gradients = bool(run.scaling.scales) or any(node.requires_grad for node in graph)
        if _reads_outer_variable(graph, [*run.placeholders, *run.scaling.scales]):
            self.why_eager = "the function uses a variable from outside"
            return
        guarded = where_nan_could_hide(graph)
        if not any(notes_of(node).is_gradient for node in guarded):
            # A loop is slow to trace again, so its scale stays an argument.
            has_constant_scale = not any(node.op is scan_op for node in graph)
            self.runner, has_skipped_guard = self._runner(run, guarded, has_constant_scale)
            self.may_need_masks = has_skipped_guard or self.has_gradients
        if self.runner is None or (self.runner.is_lazy and self.may_need_masks):  # a NaN could not be seen in time
            run = self._run_on_placeholders(Masked, data)
            self.runner, self.may_need_masks = self._masked_runner(run), False
        self.assemble, self.errors, self.has_decisions = run.assemble, run.errors, run.has_decisions
        self.checks = bool(run.errors) + run.has_decisions
        self.layouts = _layouts(data) if run.reads_layout else None
        self.snapshot.note_draws()

    def _run_on_placeholders(self, seed: Callable[[Any, Any], Any], data: list[Any]) -> _Run:
        sweeps = TracedSweeps(seed)
        token, outer = TRACED_SWEEPS.set(sweeps), TRACING.set(True)
        try:
            with Scope("compile") as scope:
                args, options = tree.map_leaves(
                    lambda x: x.placeholder() if type(x) is _ArgumentSpec else x, self.outline
                )
                leaves = tree.leaves((args, options))
                placeholders = [x for x in leaves if type(x) is Node]
                scope.values = scope.values | ({} if self.remote else _values_of(placeholders, data))
                scope.values |= {x: x.dtype.type(1) for x in sweeps.scales.values()}
                scope.may_roll = not self.remote
                result = self.f(*args, **options)
                outputs = _outputs(result)
        finally:
            TRACED_SWEEPS.reset(token)
            TRACING.reset(outer)
            stored = self.snapshot.undo_traced_stores()
        if stored:
            raise TypeError(STORED.format(stored))
        now = tree.leaves((args, options))
        if len(now) != len(leaves) or any(map(_is_replaced, leaves, now)) or _loses_update(placeholders, outputs):
            raise TypeError(
                "The function changes an argument in place, which its caller would never see under compile. "
                "Return the new values instead, as in `return [w - step for w in weights]`."
            )
        is_flat = type(result) is tuple and all(isinstance(x, Node | np.ndarray) for x in result)
        assemble = tuple if is_flat else _assembler(result, iter(range(len(outputs))))
        checks, errors, has_decisions = checks_of(scope, outputs, placeholders)
        outputs += checks
        scaling = scaling_of(sweeps, outputs)
        if scope.may_roll:
            rolled = roll(outputs + scaling.checks, scope.start)
            outputs, scaling = rolled[: len(outputs)], scaling._replace(checks=rolled[len(outputs) :])
        return _Run(placeholders, outputs, assemble, errors, has_decisions, scope.reads_layout, scaling)

    def _masked_runner(self, run: _Run) -> ScaledRunner:
        return self._runner(run, None, has_constant_scale=False)[0]

    def _runner(self, run: _Run, guarded: set[Node] | None, has_constant_scale: bool) -> tuple[ScaledRunner, bool]:
        """Return the runner, and whether its program has skipped a guard."""
        if has_constant_scale:  # with no other scale to go to, only the count of faults matters
            arguments, outputs = run.placeholders, run.outputs + run.scaling.checks[:1]
            known = {x: loss_scale(HIGHEST_LEVEL, x.dtype) for x in run.scaling.scales}
        else:
            arguments, outputs, known = run.placeholders + run.scaling.scales, run.outputs + run.scaling.checks, {}
        program, has_skipped_guard = lower_graph(arguments, outputs, guarded, bool(self.remote), known)
        if self.remote:
            from ..executors.cluster import OnDask  # Dask is an extra

            runner: Runner = OnDask(program, self.remote, self.wanted)
        else:
            runner = Runner(program, self.wanted)
        return ScaledRunner(runner, run.scaling, has_constant_scale), has_skipped_guard

    @property
    def choice(self) -> ExecutorChoice:
        return self.runner.choice if self.runner else ExecutorChoice("eager", str(self.why_eager))

    def replay(self, args: Any, options: Options, data: list[Any]) -> Any:
        """Return the function's result, or OFF_PATH."""
        try:
            if self.runner is not None:
                return self._run_program(args, options, data)
        except NoScaleFits:  # but an eager sweep finds a scale for each entry
            if self.remote:
                raise
        return run_as_written(self.f, args, options)

    def _run_program(self, args: Any, options: Options, data: list[Any]) -> Any:
        runner, may_need_masks = self._first_try()
        try:
            values, is_finite = runner.run(data)
        except (ValueError, IndexError):  # the function may not have come to that step, or may catch the error
            if self.remote:
                raise
            return OFF_PATH if self.has_decisions else run_as_written(self.f, args, options)
        if (self.has_decisions and not values[-1]) or (self.layouts and self.layouts != _layouts(data)):
            return OFF_PATH
        if self.errors and not values[-self.checks]:
            return self._fail_requirement(args, options)
        if not is_finite and may_need_masks:
            values, is_finite = self._second_try(data)
        if not is_finite and self.has_gradients:
            self._warn(args, options, data)
        return self.assemble(values[: -self.checks] if self.checks else values)

    def _first_try(self) -> tuple[ScaledRunner, bool]:
        """Return the runner to start with, and whether the masked one could do better."""
        may_need_masks = self.may_need_masks  # read first, as another thread may change the runner
        if self.masked_runner and self.masked_runner.level < HIGHEST_LEVEL:  # the other would overflow again
            return self.masked_runner, False
        assert self.runner is not None
        return self.runner, may_need_masks

    def _second_try(self, data: list[Any]) -> tuple[list[Any], bool]:
        self.masked_runner = self.masked_runner or self._masked_runner(self._run_on_placeholders(Masked, data))
        values, is_finite = self.masked_runner.run(data)
        if is_finite and self.masked_runner.level == HIGHEST_LEVEL:  # this data needs the masks, so start with them
            self.runner = self.masked_runner
            self.may_need_masks = False
        return values, is_finite

    def _fail_requirement(self, args: Any, options: Options) -> Any:
        """Return what the function itself makes of arguments that fail a requirement. Most often it raises."""
        if self.remote:
            causes = dict.fromkeys(map(str, self.errors))
            raise type(self.errors[0])(" Or: ".join(causes))
        return run_as_written(self.f, args, options)

    def _warn(self, args: Any, options: Options, data: list[Array]) -> None:
        """Warn of a result that is not finite.

        An eager run has the graph as written, so it can name the op to blame.
        """
        if not self.remote and sum(x.size for x in data) <= MOST_ENTRIES_TO_DIAGNOSE and not self.snapshot.volatility:
            args, options = tree.map_leaves(lambda x: x if is_static(x) else ops.as_node(x), (args, options))
            if not all(np.isfinite(x.raw_value).all() for x in _outputs(self.f(*args, **options))):
                return
        faults.warn("The result is NaN or infinite. To see where that began, call the function on fewer rows in NumPy.")


class _ArgumentSpec:
    def __init__(self, given: Any, array: Any) -> None:
        self.weak = type(given) if type(given) in (float, int) else None
        self.placeholder = functools.partial(ops.placeholder, array.shape, array.dtype, self.weak)


def run_as_written(f: Function, args: Any, options: Options) -> Any:
    """Call f on copies, since a compiled function leaves its caller's arrays alone."""
    args, options = tree.map_leaves(lambda x: x.copy("K") if type(x) is np.ndarray else x, (args, options))
    return f(*args, **options)


def _values_of(placeholders: list[Node], data: list[Array]) -> dict[Node, Any]:
    kinds = (x.raw_value.weak or _read_only for x in placeholders)
    return {x: kind(array) for x, kind, array in zip(placeholders, kinds, data, strict=True)}


def _read_only(array: Array) -> Array:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def _layouts(data: list[Any]) -> list[bool]:
    return [np.asarray(x).flags.c_contiguous for x in data]


def _is_replaced(before: Any, now: Any) -> bool:
    """Return whether an item of a list or dict is another than it was, and not just a later version."""
    return now is not before and not (type(now) is type(before) is Node and ops.as_node(now) is ops.as_node(before))


def _loses_update(placeholders: list[Node], outputs: list[Node]) -> bool:
    """Return whether the function updates an argument, as by `w -= step`, for none but its caller to see."""
    storages = [window.storage for x in placeholders if (window := notes_of(x).window) and window.storage.written > 0]
    used = set(walk(outputs)) if storages else set()
    return any(not outputs or (storage.is_joined and storage.pieces[0] not in used) for storage in storages)


def _outputs(result: Any) -> list[Node]:
    if any(map(is_object, tree.leaves(result))):
        raise CannotTrace("it returns an object")
    return [ops.as_node(x) for x in tree.leaves(result) if not _is_fixed(x)]


def _is_fixed(result: Tensor | float | None) -> bool:
    return is_static(result) or type(result) is int


def _assembler(result: Any, positions: Any) -> Callable[[Sequence[Any]], Any]:
    """Return the function that nests a flat list of values as `result` is.

    Walking the tree on each call would be slow.
    """
    if not isinstance(result, dict | list | tuple):
        return (lambda values: result) if _is_fixed(result) else operator.itemgetter(next(positions))
    branches = list(result.values() if isinstance(result, dict) else result)
    keys = list(result) if isinstance(result, dict) else []
    kind: Any = getattr(type(result), "_make", type(result))
    build = (lambda items: dict(zip(keys, items, strict=True))) if isinstance(result, dict) else kind
    if branches and all(isinstance(x, Node | np.ndarray) for x in branches):
        span = [next(positions) for _ in branches]
        return lambda values: build(values[span[0] : span[-1] + 1])
    parts = [_assembler(branch, positions) for branch in branches]
    return lambda values: build([part(values) for part in parts])


def _reads_outer_variable(graph: list[Node], placeholders: list[Node]) -> bool:
    """Return whether the graph holds a variable that is not an argument. Such a function has to run eagerly."""
    first = min((node.serial for node in placeholders), default=np.inf)
    if all(ops.is_constant(node) for node in graph if node.serial < first or ops.is_variable(node)):
        return False
    if not TRACING.get() and any(node.serial < first and ops.is_traced(node) for node in graph):
        raise TypeError(STORED.format("a variable that it reads later"))
    return True
