"""Turn a kernel's text into a function that Python can call."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable

import llvmlite.binding as llvm

Kernel = Callable[..., int]
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.py_object)  # a call releases the GIL

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
FEATURES = llvm.get_host_cpu_features().flatten()
LANES = 8 if "+avx512f" in FEATURES else 4

# A fork waits for any compilation to end, or the child would inherit LLVM's locks with nobody to release them.
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


@functools.lru_cache(maxsize=256)
def compiled(text: str) -> Kernel:
    """The text is already in vectors and free of duplicates, so LLVM only has to choose instructions."""
    with _compiling:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        # Naming the processor's model as well as its features takes longer to compile, and runs no faster.
        machine = target.create_target_machine("generic", FEATURES, jit=True)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text, llvm.create_context()), machine)
        engine.finalize_object()
        kernel = SIGNATURE(engine.get_function_address("kernel"))
    kernel.engine = engine  # type: ignore[attr-defined]  # the machine code lives as long as its engine
    return kernel
