"""A line of the code, or a loop of them."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Statement:
    targets: tuple[str, ...]
    text: str
    comment: str = ""
    is_final: bool = False  # it assigns one name, which keeps this value
    is_guard: bool = False  # against an underflow

    @functools.cached_property
    def reads(self) -> set[str]:
        """The names in it, but for those that it only assigns."""
        tree = ast.parse(self.text)
        names = {x.id for x in ast.walk(tree) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}
        return names | {
            x.target.id for x in ast.walk(tree) if isinstance(x, ast.AugAssign) and isinstance(x.target, ast.Name)
        }

    def with_names(self, renamed: Mapping[str, str]) -> "Statement":
        """Return the statement with Python in place of some names."""
        if not renamed or renamed.keys().isdisjoint([*self.reads, *self.targets]):
            return self
        tree = ast.parse(self.text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = renamed.get(node.id, node.id)
        # Python's printer puts brackets around a pair.
        return replace(self, text=re.sub(r"^return \((.*)\)$", r"return \1", ast.unparse(tree)))

    def __str__(self) -> str:
        text = ast.unparse(_Bracketing().visit(ast.parse(self.text))) if "@" in self.text else self.text
        return f"{text}  # {self.comment}" if self.comment else text


class _Bracketing(ast.NodeTransformer):
    """Brackets a product inside a matrix product. Python reads `A * B @ C` from the left, but a reader might not."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        kinds = (type(node.left.op), type(node.op)) if isinstance(node.left, ast.BinOp) else None
        if kinds in ((ast.Mult, ast.MatMult), (ast.Div, ast.MatMult), (ast.MatMult, ast.Mult)):
            node.left = ast.Name(f"({ast.unparse(node.left)})")
        return node


def names_leading_to(result: str, statements: Iterable[Statement]) -> set[str]:
    """Return the names that the result depends on, with its own."""
    sources = defaultdict[str, set[str]](set)
    for statement in statements:
        for name in statement.targets:
            sources[name] |= statement.reads
    needed, pending = {result}, [result]
    for name in pending:
        pending += sources[name] - needed
        needed |= sources[name]
    return needed
