"""Turn the texts of kernels into machine code."""

import os
import threading
import weakref
from collections.abc import Collection
from typing import Any, NamedTuple

import llvmlite.binding as llvm

IS_OLD = llvm.llvm_version_info < (16,)  # as in llvmlite 0.44, which Colab has
if IS_OLD:
    llvm.initialize()
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
FEATURES = llvm.get_host_cpu_features().flatten()
IS_X86 = llvm.get_process_triple().startswith("x86")
LANES = 8 if "+avx512f" in FEATURES else 4
MOST_KEPT = 2048
MOST_LINES_TO_OPTIMISE = 20_000  # of straight code on single numbers, which gains little and takes long

# A fork waits for any compilation to end, or the child would inherit LLVM's locks with nobody to release them.
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


class MachineCode(NamedTuple):
    address: int
    engine: Any  # the machine code lives as long as this does


_kept: dict[str, MachineCode] = {}


def compile_kernels(texts: Collection[str]) -> dict[str, MachineCode]:
    """Return the machine code for each text.

    Each text is some declarations, and then the body of `void kernel(ptr %record, i64 %chunk)`.
    """
    found = {text: kernel for text in texts if (kernel := _kept.get(text))}
    missing = sorted(set(texts) - found.keys())
    straight = [text for text in missing if " x " not in text]
    if sum(text.count("\n") for text in straight) > MOST_LINES_TO_OPTIMISE:
        found |= _together(straight, level=0)
    found |= _together([text for text in missing if text not in found], level=2)
    if len(_kept) > MOST_KEPT:
        _kept.clear()
    _kept.update(found)
    return found


def _together(texts: list[str], level: int) -> dict[str, MachineCode]:
    if not texts:
        return {}
    declarations, functions = set[str](), []
    for k, text in enumerate(texts):
        head, _, body = text.replace("@table", f"@table{k}.").partition("entry:")
        declarations.update(head.splitlines())
        functions.append(f"define void @kernel{k}(ptr %record, i64 %chunk) nounwind {{\nentry:{body}\n}}")
    engine = compile_module("\n".join([*sorted(declarations), *functions]), level)
    return {text: MachineCode(engine.get_function_address(f"kernel{k}"), engine) for k, text in enumerate(texts)}


def _new_context() -> Any:
    """Return a context with untyped pointers. In 0.44 those are otherwise a global choice, which numba makes."""
    return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True)) if IS_OLD else llvm.create_context()


def compile_module(text: str, level: int = 2) -> Any:
    """Return an engine that holds the text's machine code.

    The text is already in vectors and free of duplicates, so LLVM only has to choose instructions.
    """
    with _compiling:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        # Naming the processor's model as well as its features takes longer to compile, and runs no faster.
        machine = target.create_target_machine("generic", FEATURES, opt=level, jit=True)
        context = _new_context()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text, context), machine)
        # In a cycle, Python could free the context before the engine, which crashes. So this holds on to it.
        weakref.finalize(engine, lambda context: None, context).atexit = False
        engine.finalize_object()
    return engine
