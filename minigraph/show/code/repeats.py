"""What the statements would compute more than once is computed once, and kept."""

import ast
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from .identifiers import Identifiers
from .statements import Statement

LEAST_COST = 5  # in operators, of which a call or a product of matrices is worth four


def without_repeats(passes: list[list[Statement]], identifiers: Identifiers) -> list[list[Statement]]:
    trees = [[ast.parse(statement.text).body[0] for statement in each] for each in passes]
    hoister = _Hoister(chain(*map(zip, passes, trees)), identifiers)
    found: list[list[Statement]] = []
    for statements, parsed in zip(passes, trees, strict=True):
        found.append(hoister.begin())
        for statement, tree in zip(statements, parsed, strict=True):
            hoister.add(statement, tree)
    return found


class _Hoister(ast.NodeTransformer):
    def __init__(self, statements: Iterable[tuple[Statement, ast.stmt]], identifiers: Identifiers) -> None:
        self.identifiers, self.lines = identifiers, list[Statement]()
        self.texts: dict[ast.AST, str] = {}
        self.uses: Counter[str] = Counter()
        self.names: dict[str, str] = {}
        self.in_guard: set[ast.AST] = set()
        self.is_changed = False
        for statement, tree in statements:
            if statement.is_guard:  # which takes the names that there are, and asks for no more
                self.texts |= {node: ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.expr)}
                self.in_guard |= set(ast.walk(tree))
            elif not isinstance(tree, ast.For):  # in which a name has many values
                self._count(tree)

    def _count(self, node: ast.AST) -> None:
        """Count the costly expressions. What is inside a repeat counts once, as the repeat will be written once."""
        if isinstance(node, ast.BinOp | ast.Call | ast.Compare) and _cost(node) >= LEAST_COST:
            self.texts[node] = text = ast.unparse(node)
            self.uses[text] += 1
            if self.uses[text] > 1:
                return
        for child in ast.iter_child_nodes(node):
            self._count(child)

    def begin(self) -> list[Statement]:
        self.lines = []
        return self.lines

    def add(self, statement: Statement, tree: ast.stmt) -> None:
        self.is_changed = False
        text = self.texts.get(tree.value) if isinstance(tree, ast.Assign) else None
        if isinstance(tree, ast.Assign) and text and text not in self.names and statement.is_final:
            self.generic_visit(tree.value)
            self.names[text] = statement.targets[0]
        else:
            self.generic_visit(tree)
        self.lines.append(replace(statement, text=ast.unparse(tree)) if self.is_changed else statement)

    def visit(self, node: ast.AST) -> ast.AST:
        text = self.texts.get(node)
        if text is None or (text not in self.names and (node in self.in_guard or self.uses[text] < 2)):
            return self.generic_visit(node)
        if text not in self.names:
            value = ast.unparse(self.generic_visit(node))
            self.names[text] = name = self.identifiers.next_numbered("u")
            self.lines.append(Statement((name,), f"{name} = {value}"))
        self.is_changed = True
        return ast.Name(self.names[text])


def _cost(node: ast.AST) -> int:
    parts = list(ast.walk(node))
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("np.zeros", "np.add.at"):  # these are written to
        return 0
    if isinstance(node, ast.Call) and ".linalg." in ast.unparse(node.func):
        return LEAST_COST
    return sum(4 if isinstance(x, ast.Call | ast.MatMult) else isinstance(x, ast.BinOp | ast.Subscript) for x in parts)
