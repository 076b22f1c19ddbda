"""Formulas typed on the command line. Only the whitelist here gives them meaning: none is ever run as Python."""

import ast
import difflib
import math
import operator
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import minigraph as mg

from ..core.node import placeholder
from .tokens import MAX_CHARACTERS, Parsed, Token, canonical, statements

MAX_ENTRIES = 1_000_000  # in any one array

# The first kind takes operands alone. The second takes one operand, and then options such as an axis.
OPS = """abs clip cos exp expm1 log log1p logaddexp matmul maximum minimum outer power relu sigmoid sin softplus sqrt
square tanh where"""
OPS_WITH_OPTIONS = "concatenate cumsum logsumexp max mean min norm prod reshape softmax stack std sum transpose var"
WITH_OPTIONS: dict[str, Callable[..., Any]] = {name: getattr(mg, name) for name in OPS_WITH_OPTIONS.split()}
WITH_OPTIONS |= {"Σ": mg.sum, "∑": mg.sum}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(mg, name) for name in OPS.split()},
    **WITH_OPTIONS,
    **{"ln": mg.log, "σ": mg.sigmoid, "√": mg.sqrt, "ReLU": mg.relu, "dot": mg.Node.dot, "pow": mg.power},
    "tan": lambda x: mg.sin(x) / mg.cos(x),
    "log2": lambda x: mg.log(x) / mg.log(mg.constant(2)),
    "log10": lambda x: mg.log(x) / mg.log(mg.constant(10)),
}
PAIRWISE = {"max": mg.maximum, "min": mg.minimum}  # max(0, z) compares, as in a textbook
NUMBERS = {"e": math.e, "pi": math.pi, "π": math.pi, "inf": math.inf, "∞": math.inf, "nan": math.nan}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


@dataclass(frozen=True)
class Program:
    """Assignments in order, and the value of each input. The last assignment is the result."""

    steps: dict[str, Parsed]
    values: dict[str, Any]

    @property
    def result(self) -> str:
        return next(reversed(self.steps))

    def build(self, values: Mapping[str, Any] | None = None, wrt: Collection[str] | None = None) -> dict[str, mg.Node]:
        """A fresh graph, as its nodes by name. `values` replaces some inputs, and a node among them is used as it is.

        The inputs in `wrt` are variables and the others are data. Left out, all are variables.
        """
        variables = self.values if wrt is None else [canonical(name) for name in wrt]
        for name in variables:
            if name not in self.values:
                raise ValueError(f"{name!r} is not an input. The inputs are {', '.join(self.values)}.")
        nodes = {
            name: value if isinstance(value, mg.Node) else (mg.Node if name in variables else mg.constant)(value, name)
            for name, value in {**self.values, **(values or {})}.items()
        }
        for name, parsed in self.steps.items():
            node = _built(parsed, nodes)
            nodes[name] = (+node if node in set(nodes.values()) else node).named(name)
        return nodes


def read_program(formula: str, pairs: Iterable[str] = ()) -> Program:
    """Parse assignments, given as text or as the name of a file, with `name=value` for each input."""
    assignments = _assignments(_text_of(formula))
    given = _given_values(pairs)
    quantities = {*assignments, *given, *NUMBERS}
    steps = {name: Parsed(tokens, quantities, FUNCTIONS) for name, tokens in assignments.items()}
    # A line such as `w = 0.5` gives an input its value, so that one file can hold everything.
    literal = [name for name in list(steps)[:-1] if all(token.kind != "name" for token in assignments[name])]
    values = {name: _built(steps.pop(name), {}).value for name in literal} | given
    if computed := [name for name in given if name in steps]:
        raise ValueError(f"The formula computes {computed[0]}, so it takes no value.")
    program = Program(steps, values)
    program.build()
    used = {token.text for parsed in steps.values() for token in parsed.tokens}
    if unused := [name for name in given if name not in used]:
        raise ValueError(f"{unused[0]} has a value, but the formula does not use it.")
    return program


def evaluate(expression: str, nodes: Mapping[str, mg.Node]) -> mg.Node:
    """One more expression, in the names that `Program.build` returned."""
    found = statements(expression)
    if len(found) != 1:
        raise ValueError(f"Expected one expression, but got {expression!r:.60}.")
    return _built(Parsed(found[0], {*nodes, *NUMBERS}, FUNCTIONS), nodes)


def _built(parsed: Parsed, nodes: Mapping[str, mg.Node]) -> mg.Node:
    return _Builder(parsed, nodes).node(parsed.tree)


def _text_of(formula: str) -> str:
    if os.path.isfile(formula):
        with open(formula, encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    if re.fullmatch(r"[\w./\\~:-]+\.[a-z]{2,4}", formula):
        raise ValueError(f"There is no file {formula!r}.")
    return formula


def _assignments(text: str) -> dict[str, list[Token]]:
    found: dict[str, list[Token]] = {}
    lines = statements(text)
    for tokens in lines:
        shape = "".join("n" if token.kind == "name" else token.text for token in tokens)
        if head := re.match(r"n(\(n(,n)*\))?=(?!=)", shape):  # f = ... or f(x, y) = ...
            name, body = tokens[0].text, tokens[head.end() :]
        elif tokens is lines[-1]:
            taken = {token.text for line in lines for token in line}
            name, body = next(name for k in range(len(taken) + 1) if (name := "f" + "′" * k) not in taken), tokens
        else:
            raise tokens[0].error("Expected name = formula. Only the last line may go without a name.")
        if name in found:
            raise tokens[0].error(f"{name} is defined twice. Give each step a name of its own.")
        if not body:
            raise tokens[-1].error("A formula must follow the equals sign.")
        found[name] = body
    if not found:
        raise ValueError('The formula is empty. Try "f = x^2" x=3.')
    return found


def _given_values(pairs: Iterable[str]) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        name, _, text = map(str.strip, pair.partition("="))
        if not (name := canonical(name)).isidentifier() or not text:
            raise ValueError(f"Expected name=value with no spaces, such as x=2 or x=[1,2], but got {pair!r:.60}.")
        if name in values:
            raise ValueError(f"{name} has two values.")
        try:
            words = (token for tokens in statements(text) for token in tokens if token.kind == "name")
            if word := next((word for word in words if word.text not in NUMBERS | FUNCTIONS), None):
                raise word.error("Expected a number, or a list such as [1,2].")
            values[name] = evaluate(text, {}).value
        except ValueError as error:
            raise ValueError(f"In the value of {name}: {error}") from None
    return values


class _Builder:
    """Turns the whitelisted kinds of syntax into nodes, and refuses all others."""

    def __init__(self, parsed: Parsed, nodes: Mapping[str, mg.Node]) -> None:
        self.parsed, self.nodes = parsed, nodes

    def node(self, tree: ast.expr) -> mg.Node:
        match tree:
            case ast.Constant(float(number)):
                return mg.constant(number)
            case ast.UnaryOp(ast.USub(), ast.Constant(float(number))):
                return mg.constant(-number)
            case ast.Name(identifier):
                return self._quantity(self.parsed.name(identifier))
            case ast.UnaryOp(ast.UAdd(), operand) | ast.List([ast.BinOp() as operand]):  # [a + b] only groups
                return self.node(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return self._applied(tree, operator.neg, [self.node(operand)])
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in OPERATORS:
                return self._applied(tree, OPERATORS[type(sign)], [self.node(left), self.node(right)])
            case ast.List(items) | ast.Tuple(items):
                stacked = self._applied(tree, lambda *parts: mg.stack(parts), [self.node(item) for item in items])
                return stacked.detach() if all(x.op is None and not x.name for x in stacked.inputs) else stacked
            case ast.Attribute(value, identifier) if self.parsed.name(identifier).text == "T":
                return self.node(value).T
            case ast.Subscript(value, key):
                index = self._index(key)
                return self._applied(key, lambda x: x[index], [self.node(value)])
            case ast.Call(ast.Name(identifier), args, keywords):
                return self._call(tree, self.parsed.name(identifier), args, keywords)
        raise self._error(tree, "A formula cannot contain this.")

    def _quantity(self, token: Token) -> mg.Node:
        name = token.text
        if name in self.nodes:
            return self.nodes[name]
        if name in NUMBERS:
            return mg.constant(NUMBERS[name])
        if name in FUNCTIONS:
            raise token.error(f"{name} is a function. Write {name}(x), or for a power of it {name}(x)^2.")
        splits = (f"{a}*{name[len(a) :]}" for a in self.nodes if name.startswith(a) and name[len(a) :] in self.nodes)
        hint = next((f" Did you mean {product}?" for product in splits), "") or _nearest(name, self.nodes)
        raise token.error(f"{name:.40} has no value.{hint} Define it before it is used, or add {name:.40}=1.")

    def _call(self, tree: ast.expr, token: Token, args: list[ast.expr], keywords: list[ast.keyword]) -> mg.Node:
        name = token.text
        if name not in FUNCTIONS:
            hint = _nearest(name, FUNCTIONS) or f" For a product, give {name:.40} a value."
            raise token.error(f"There is no function {name:.40}.{hint}")
        if any(word.arg is None for word in keywords):
            raise self._error(tree, "A formula cannot contain this.")
        options = {self.parsed.name(str(word.arg)).text: self._option(word.value) for word in keywords}
        function = FUNCTIONS[name]
        if name in PAIRWISE and len(args) > 1 and not options:
            return self._applied(tree, lambda *xs: reduce(PAIRWISE[name], xs), list(map(self.node, args)))
        operands = args[:1] if name in WITH_OPTIONS else args
        rest = [self._option(arg) for arg in args[len(operands) :]]
        if name in ("stack", "concatenate") and args and isinstance(args[0], ast.List | ast.Tuple):
            return self._applied(tree, lambda *xs: function(xs, *rest, **options), list(map(self.node, args[0].elts)))
        return self._applied(tree, lambda *xs: function(*xs, *rest, **options), list(map(self.node, operands)))

    def _applied(self, tree: ast.expr, function: Callable[..., Any], args: Sequence[mg.Node]) -> mg.Node:
        try:
            if math.prod(x.size for x in args) > MAX_ENTRIES:  # find the size before any memory is spent on it
                size = function(*(placeholder(x.shape, x.dtype) for x in args)).size
                if size > MAX_ENTRIES:
                    raise ValueError(f"An array may have {MAX_ENTRIES:,} entries, and this one would have {size:,}.")
            result: mg.Node = function(*args)
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            miscalled = isinstance(error, TypeError) and "argument" in str(error)  # Python's words name our internals
            raise self._error(tree, "This function takes other arguments." if miscalled else str(error)) from None
        return result

    def _index(self, tree: ast.expr) -> Any:
        match tree:
            case ast.Tuple(parts):
                return tuple(map(self._index, parts))
            case ast.Slice(lower, upper, step):
                return slice(*(part and self._option(part) for part in (lower, upper, step)))
        return node if (node := self.node(tree)).shape or node.name else self._option(tree)

    def _option(self, tree: ast.expr) -> Any:
        """An axis, a shape or a flag."""
        if isinstance(tree, ast.Tuple):
            return tuple(map(self._option, tree.elts))
        if isinstance(tree, ast.Name) and (word := self.parsed.name(tree.id).text) in ("True", "False"):
            return word == "True"
        node = self.node(tree)
        if node.shape or not float(node.value).is_integer():
            raise self._error(tree, "Expected a whole number.")
        return int(node.value)

    def _error(self, tree: ast.expr, message: str) -> ValueError:
        return self.parsed.token_at(tree.col_offset).error(message)


def _nearest(name: str, known: Iterable[str]) -> str:
    by_lower_case = {word.lower(): word for word in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""
