"""The one module that a pickle names, so that all other code is free to move. Every migration lives here.

Each loader takes the version of the form that it was written in. The first two forms named whichever module held the
code, and `_register_old_modules` answers for those. Where such a module still exists, the names that they used in it
must stay, and so must the attributes of the stored classes. `tests/pickles` fails if one goes.
"""

import copyreg
import dataclasses
import functools
import re
import sys
import weakref
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any, ClassVar, TypeVar

import numpy as np

from .core import Elementwise, Facts, Op, Options, alias, hooks, new_variable, readonly_copy, store_gradients, walk
from .ops import BUILT_IN, Composite, MultiOp, Node, Reduction, as_node, revisiting
from .ops.base.kinds import InnerOp
from .ops.base.registry import F, implements
from .ops.special.declaration import Special, SpecialWithFractions
from .ops.special.quadrature import beta_integral, gamma_integral
from .ops.special.tails import tail_ops

VERSION = 3
Class = TypeVar("Class", bound=type)

# Where each class with the `stored` decorator is today.
MODULES = {
    "Derivative": "transforms.gradients",
    "Compiled": "compiler.function",
    "Frozen": "stats.distribution",
    "LinearRegression": "models.linear",
    "LogisticRegression": "models.logistic",
    "LikelihoodFit": "models.likelihood",
    "Fit": "models.fitting.fit",
    "FitWarning": "models.fitting.training",
    "Columns": "models.data.columns",
    "Design": "models.data.terms",
    "Terms": "models.data.terms",
    "Summary": "models.output.summary",
    "Report": "check.report",
    "CheckProblem": "check.problem",
    "Probe": "check.probe",
    "Line": "check.probe",
    "Ladder": "check.ladder",
    "Estimate": "check.ladder",
    "Layout": "layout",
    "Leaf": "layout",
    "GradeReport": "grading.report",
    "Finding": "grading.report",
    "Unflatten": "transforms.products",
    "ExecutorChoice": "compiler.executors.runner",
}
# What the first two forms called a stored class, in the module where it still is.
FORMER_NAMES = {"CheckProblem": "Problem", "Leaf": "Part", "GradeReport": "Report", "ExecutorChoice": "Choice"}
KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Op, Elementwise, Composite, MultiOp)}
RENAMED_OPS = {"keep": "masked", "kept": "detach", "kinked": "kink_at", "times": "chain_mul"}


def _require_known(version: int) -> None:
    if version > VERSION:
        raise ValueError(f"This pickle has version {version}, and this release of minigraph reads up to {VERSION}.")


# Objects


def stored(cls: Class) -> Class:
    """Make the instances of a class pickle under its bare name, which MODULES must list."""
    copyreg.pickle(cls, _reduce_object)
    module = vars(sys.modules[cls.__module__])
    if cls.__name__ in FORMER_NAMES:
        module[FORMER_NAMES[cls.__name__]] = cls
    if cls.__name__ == "Unflatten":  # which was a function, with its fields bound by `partial`
        module["_rebuilt"] = _unflatten
    return cls


def exported(function: F) -> F:
    """Make a function pickle under its name in `minigraph`, which never changes."""
    function.__module__ = "minigraph"
    return function


def _reduce_object(instance: Any) -> Any:
    reduced = instance.__reduce_ex__(4)
    if isinstance(reduced, str):  # a name in the user's own module
        return reduced
    function, args, *state = reduced
    if function is type(instance):
        return construct, (VERSION, function.__name__, *args), *state
    return allocate, (VERSION, type(instance).__name__, *args[1:]), *state


def construct(version: int, name: str, *args: Any) -> Any:
    """Return an instance of the stored class with this name."""
    _require_known(version)
    return _class_named(name)(*args)


def allocate(version: int, name: str, *args: Any) -> Any:
    """Return an instance of the stored class with this name, whose state pickle then fills in."""
    _require_known(version)
    cls = _class_named(name)
    return cls.__new__(cls, *args)


def _class_named(name: str) -> Any:
    return getattr(import_module(f"minigraph.{MODULES[name]}"), name)


def distribution(version: int, name: str) -> Any:
    """Return the distribution of `minigraph.stats` with this name."""
    _require_known(version)
    return getattr(import_module("minigraph.stats"), name)


# Graphs


class _Entry:
    """One node in a pickle. The pickler keeps it alive while it works, so nodes that are pickled together share it."""

    def __init__(self, node: Node, inputs: tuple["_Entry", ...]) -> None:
        self.node, self.inputs = node, inputs

    @revisiting()
    def __reduce__(self) -> tuple[Any, ...]:
        x = self.node
        value = x.raw_value if x.op is None else None
        is_rewritten = x.equivalent is not None
        return node, (VERSION, x.op, self.inputs, x.options, value, x.requires_grad, is_rewritten, x.name, x.grad)


_entries: weakref.WeakValueDictionary[int, _Entry] = weakref.WeakValueDictionary()


def _reduce_graph(root: Node) -> tuple[Any, ...]:
    """List the nodes with inputs first, so that pickle never recurses, however deep the graph is."""
    entries: dict[Node, _Entry] = {}
    root = as_node(root)

    def sources(x: Node) -> tuple[Node, ...]:
        if entry := _entries.get(x.serial):
            entries[x] = entry
        return () if entry else x.inputs

    order = walk([root], sources)
    for x in order:
        if x not in entries:
            entries[x] = _entries[x.serial] = _Entry(x, tuple(entries[source] for source in x.inputs))
    return graph, (VERSION, [entries[x] for x in order])


def graph(version: int, nodes: list[Node]) -> Node:
    """Return the root of a graph, which is the last of its nodes."""
    _require_known(version)
    return nodes[-1]


def node(
    version: int,
    op: Op | None,
    inputs: tuple[Node, ...],
    options: Options,
    value: Any,
    requires_grad: bool,
    is_rewritten: bool,
    name: str | None,
    grad: Any,
) -> Node:
    """Return a node. Only a leaf has its value stored: the others are computed again."""
    _require_known(version)
    if op is None:
        x = Node.from_op(None, (), {}, readonly_copy(value), requires_grad)
    elif op is alias and requires_grad:
        x = new_variable(inputs[0])
    else:
        x = op.record(inputs, options, rewrite=is_rewritten)
    x.name = name
    store_gradients({x: grad})
    return x


# Ops


def _reduce_op(op: Op) -> tuple[Any, ...]:
    """Store one of the package's ops by its name, and a user's by its declaration."""
    if _find_op(op.name) is op:
        return built_in_op, (VERSION, op.name)
    if isinstance(op, InnerOp):
        return getattr, (op.owner, op.role)
    return users_op, (VERSION, type(op).__name__, *_declaration(type(op), vars(op) | {"facts": _fields(op.facts)}))


def _fields(record: Facts) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def facts(version: int, fields: dict[str, Any]) -> Facts:
    """Return the facts of a user's subclass of Op, which is stored as its attributes."""
    _require_known(version)
    return Facts(**fields)


def _declaration(kind: type[Op], attributes: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the arguments and keywords that would declare an op with these attributes."""
    defaults = _fields(Facts())
    given = {key: value for key, value in attributes["facts"].items() if key in defaults and value != defaults[key]}
    name, keywords = attributes["name"], given | {"symbol": attributes["symbol"]}
    if kind is Composite:
        keywords.pop("variadic", None)
        return (name, attributes["forward"]), keywords
    if kind is MultiOp:
        return (name, attributes["all_results"], *attributes["rules"]), keywords | {"shape": attributes["shapes"]}
    return (name, attributes["forward"], *attributes["rules"]), keywords


def users_op(version: int, kind: str, args: tuple[Any, ...], keywords: Options) -> Any:
    """Return an op that a user declared."""
    _require_known(version)
    return KINDS[kind](*args, **keywords)


def built_in_op(version: int, name: str) -> Op:
    """Return the package's op with this name."""
    _require_known(version)
    op = _find_op(RENAMED_OPS.get(name, name))
    if op is None:
        raise ValueError(f"This pickle holds the op {name!r}, which this release of minigraph does not have.")
    return op


def _find_op(name: str) -> Op | None:
    """Return the package's op with this name, if it has one. Some are declared only when they are first needed."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if match := re.fullmatch(r"gamma_integral_(\d+)", name):
        return gamma_integral(int(match[1]))
    if match := re.fullmatch(r"beta_integral_(\d+)_(\d+)", name):
        return beta_integral(int(match[1]), int(match[2]))
    return tail_ops().get(name) or import_module("minigraph.stats").find_op(name)


copyreg.pickle(Node, _reduce_graph)
copyreg.pickle(Facts, lambda record: (facts, (VERSION, _fields(record))))
for _kind in (*KINDS.values(), InnerOp, Reduction, Special, SpecialWithFractions):
    copyreg.pickle(_kind, _reduce_op)


# The first two forms


class _Gone:
    """Stands for a private function that an op's attributes named. Loading declares the op again, without it."""

    def __call__(self) -> None:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name != "kernel":
            raise AttributeError(name)
        return self


GONE = _Gone()


class _OldOp:
    """An op that was stored as its attributes. It becomes an op of today's `kind` once they arrive."""

    kind: ClassVar[Any]
    _one_result = _packed = GONE

    def __setstate__(self: Any, attributes: dict[str, Any]) -> None:
        self.__class__ = self.kind
        _restore_op(self, attributes)

    def build(self: Any, inputs: tuple[Node, ...], options: Options) -> Any:
        """Return a node, as the first form asks. cloudpickle looks for this method on the class."""
        return self.record(inputs, options)


def _restore_op(op: Any, attributes: dict[str, Any]) -> None:
    """Fill in an op from its attributes. One of the first two forms is declared again."""
    vars(op).update(attributes)
    if isinstance(attributes.get("facts"), Facts):
        return
    if "facts" not in attributes:  # the first form
        attributes = attributes | {"facts": attributes, "rules": attributes.get("partials")}
    if _is_our_kernel(attributes["forward"]):
        op.record = built_in_op(2, op.name).record
    else:
        kind: Any = next(kind for kind in type(op).__mro__ if kind in KINDS.values())
        args, keywords = _declaration(kind, attributes)
        kind.__init__(op, *args, **keywords)
    if isinstance(op, MultiOp):  # its nodes must get the inner ops that it has just declared
        attributes["packed"].record = op.packed.record
        attributes["part"].record = op.part.record
    vars(op)["build"] = op.record


def _is_our_kernel(forward: Any) -> bool:
    """Return whether an op that the second form stored whole is the package's: a tail, an integral or a density."""
    function = getattr(forward, "func", forward)
    function = getattr(function, "__func__", function)  # cloudpickle builds a method itself
    if function is GONE:
        return isinstance(forward, functools.partial)
    return str(getattr(function, "__module__", "")).startswith("minigraph.stats.") and function.__name__[0] == "_"


def _old_built_in(name: str) -> Any:
    """Return one of the package's ops, with the method by which the first form rebuilds a node."""
    op: Any = built_in_op(2, name)
    record = op.record
    if name in ("sum", "max", "min"):  # in the first form, the op was also the public function
        op = functools.partial(getattr(sys.modules["minigraph"], name))
        op.record = record
    op.build = record
    return op


@implements("__setstate__", in_formulas=False)
def _restore_name_and_gradient(x: Node, state: tuple[None, dict[str, Any]]) -> None:
    """Finish a node of the first form, which kept a single number's gradient as a Python float."""
    _, slots = state
    x.name = slots["name"]
    if slots["_grad"] is not None:
        store_gradients({x: np.asarray(slots["_grad"], x.dtype)[()]})


class _OldSummary:
    """Becomes a Summary. The first form did not say which test its statistics are for."""

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        test = "t" if attributes["odds_ratios"] is None else "z"
        vars(self).update({"test": test} | attributes)
        self.__class__ = _class_named("Summary")


def _unflatten(outline: Any, shapes: Any, sizes: Any, vector: Any) -> Any:
    return _class_named("Unflatten")(outline, shapes, sizes)(vector)


def _restore_leaf(value: Any, flags: int) -> Node:
    requires_grad, has_dtype = bool(flags & 1), bool(flags & 4)
    return Node.from_op(None, (), {}, readonly_copy(np.asarray(value) if has_dtype else value), requires_grad)


OLD_NAMES: dict[str, Any] = {
    **{name: type(name, (_OldOp,), {"kind": kind}) for name, kind in KINDS.items()},
    **{f"_{kind}": kind for kind in ("grad", "value_and_grad", "elementwise_grad", "jacobian")},
    "_Derivative": functools.partial(construct, 2, "Derivative"),
    "_Every": SimpleNamespace,
    "_Reader": SimpleNamespace,
    "Summary": _OldSummary,
    "_built_in": _old_built_in,
    "_last": functools.partial(graph, 2),
    "_rebuilt": functools.partial(node, 2),
    "_restore_leaf": _restore_leaf,
}
OLD_MODULES = {
    "core": ["arithmetic", "arrays", "composites", "faults", "kinds", "node", "op", "transforms"],
    "ops": ["exponentials", "kinds", "pickling", "products", "quadrature", "reductions", "shapes", "tails"],
    "compiler.executors": ["choice"],
    "transforms": ["derivatives"],
    "models": ["columns", "fit", "summary", "terms", "training"],
}


def _look_up_old_name(name: str) -> Any:
    """Return what serves today for a name in one of the old modules."""
    package = sys.modules["minigraph"]
    if name.startswith("__"):
        raise AttributeError(name)
    if name in OLD_NAMES:
        return OLD_NAMES[name]
    if name in MODULES or name == "Choice":
        return _class_named("ExecutorChoice" if name == "Choice" else name)
    if name in package.__all__:
        return getattr(package, name)
    if name.startswith("_") or name in ("tail", "Family", "Student", "GAMMA", "BETA", "STUDENT"):
        return GONE
    raise AttributeError(name)


def _register_old_modules() -> None:
    for package, names in OLD_MODULES.items():
        for name in names:
            module = ModuleType(f"minigraph.{package}.{name}")
            vars(module)["__getattr__"] = _look_up_old_name
            sys.modules[module.__name__] = module


_register_old_modules()
hooks.restore_op = _restore_op
