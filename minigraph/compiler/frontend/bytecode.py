"""Which names a function's code reads, from its bytecode."""

import dis
import functools
import itertools
import re
from types import CodeType
from typing import NamedTuple

VARIABLES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF")
ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")


class NamesRead(NamedTuple):
    paths: dict[str, set[tuple[str, ...]]]  # each variable from outside, and the attributes taken from it: linalg.inv
    attributes: set[str]  # of anything
    modules: set[str]  # imported inside the function
    texts: set[str]


@functools.lru_cache(maxsize=4096)
def names_read(code: CodeType) -> NamesRead:
    """Return the names that the code reads.

    A log or a counter, as in `calls.append(x)` or `calls += 1`, is only written, and so is left out.
    """
    paths: dict[str, set[tuple[str, ...]]] = {}
    attributes, modules, texts = set[str](), set[str](), set[str]()
    pending = [code]
    while pending:
        inner = pending.pop()
        pending += [nested for nested in inner.co_consts if isinstance(nested, CodeType)]
        texts.update(text for text in inner.co_consts if isinstance(text, str))
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        for k, step in enumerate(steps):
            following = steps[k + 1 : k + 4]
            if step.opname == "IMPORT_NAME":
                modules.add(step.argval)
            elif step.opname == "MATCH_CLASS":
                attributes.add("__dict__")
            elif _is_only_written(step.argval, following):
                continue
            elif step.opname in ATTRIBUTES:
                attributes.add(step.argval)
            elif step.opname in VARIABLES:
                taken = itertools.takewhile(lambda later: later.opname in ATTRIBUTES, following)
                paths.setdefault(step.argval, set()).add(tuple(later.argval for later in taken))
    attributes.update(re.findall(r"\.(\w+)(?=[^{}]*})", "{".join(texts)))  # as in "{0.weight}".format(model)
    return NamesRead(paths, attributes, modules, texts)


def _is_only_written(name: str, following: list[dis.Instruction]) -> bool:
    if following and following[0].opname in ATTRIBUTES:
        return bool(following[0].argval == "append")
    if len(following) < 3 or following[0].opname not in CONSTANTS:
        return False
    _, second, third = following
    is_item_update = second.opname == third.opname == "COPY"  # calls[0] += 1
    return is_item_update or (second.argrepr == "+=" and third.opname.startswith("STORE") and third.argval == name)
