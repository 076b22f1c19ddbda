"""Run a list of tasks in native code, and share each task's chunks with helper threads.

A task is a record of 64-bit words: its kernel, its length, its number of chunks, and the kernel's parameters.
Waking a thread takes longer than most tasks do, so a helper spins while there is work and for a moment after.
"""

import ctypes
import functools
import os
import platform

import numpy as np

from ...core import Array
from ..executors.threads import pool
from . import jit

WORD = np.dtype(np.intp).itemsize
# Where CPython keeps a tuple's items, and NumPy an array's data and strides. These are part of their C interfaces.
ITEMS, DATA, STRIDES = tuple.__basicsize__, object.__basicsize__, object.__basicsize__ + 3 * WORD
BAD_INDEX, UNDERFLOW = 2, 4  # flags of a call's status, after 1 for a result that is not finite
OTHER_LAYOUT = 8  # the status of a call that did not run
# As in C's fenv.h. On a machine that is not listed, any flag counts.
FE_UNDERFLOW = 2 if os.name == "nt" else {"x86_64": 16, "aarch64": 8, "arm64": 8}.get(platform.machine(), -1)
IDLE_SPINS = 2**14
# The words of an order, which is the first array in the driver's one argument.
CHECKS, CHECKS_END, LINKS, LINKS_END, FIRST, END, LOW, HIGH, FLAGS, BOARD = range(10)
# The words of the board, each group in a cache line of its own. The claims hold the range of chunks that nobody has
# taken: the caller takes from its start and helpers from its end, so each tends to meet the rows that it has cached.
CLAIMS, RECORD, HELPERS, ACTIVE, POSTED_FLAGS, DONE = 0, 1, 2, 3, 4, 16
PAUSE = "call void @llvm.x86.sse2.pause()" if jit.IS_X86 else ""


def _word(name: str, base: str, k: int | str, kind: str = "i64") -> str:
    return f"%{name}.at = getelementptr i64, ptr %{base}, i64 {k}\n%{name} = load {kind}, ptr %{name}.at"


def _array_field(name: str, slot: str, offset: int) -> str:
    return f"""%{name}.item = getelementptr ptr, ptr %items, i64 {slot}
%{name}.array = load ptr, ptr %{name}.item
%{name}.field = getelementptr i8, ptr %{name}.array, i64 {offset}
%{name} = load ptr, ptr %{name}.field"""


TEXT = f"""
{"declare void @llvm.x86.sse2.pause()" if jit.IS_X86 else ""}
declare i64 @llvm.smin.i64(i64, i64)
declare i32 @fetestexcept(i32)
declare i32 @feclearexcept(i32)

define void @move_underflow(ptr %flags) nounwind {{ ; from this thread's processor to the third of the flags
start:
%raised = call i32 @fetestexcept(i32 {FE_UNDERFLOW})
%is.clear = icmp eq i32 %raised, 0
br i1 %is.clear, label %leave, label %move
move:
call i32 @feclearexcept(i32 %raised)
%underflow = getelementptr i64, ptr %flags, i64 2
store atomic i64 {UNDERFLOW}, ptr %underflow monotonic, align 8
br label %leave
leave:
ret void
}}

define void @forget_underflow() nounwind {{ ; which earlier code may have left
start:
%unread = alloca [3 x i64]
call void @move_underflow(ptr %unread)
ret void
}}

define i32 @drive(ptr %tuple) nounwind {{
start:
%items = getelementptr i8, ptr %tuple, i64 {ITEMS}
{_array_field("order", "0", DATA)}
{_word("checks", "order", CHECKS, "ptr")}
{_word("checks.end", "order", CHECKS_END, "ptr")}
{_word("links", "order", LINKS, "ptr")}
{_word("links.end", "order", LINKS_END, "ptr")}
{_word("first", "order", FIRST, "ptr")}
{_word("end", "order", END, "ptr")}
{_word("low", "order", LOW)}
{_word("most", "order", HIGH)}
{_word("flags", "order", FLAGS, "ptr")}
{_word("board", "order", BOARD, "ptr")}
call void @forget_underflow()
br label %check.next

check.next: ; each check is an array, an axis and the stride that the kernels expect
%check = phi ptr [%checks, %start], [%check.after, %check.one]
%checked = icmp eq ptr %check, %checks.end
br i1 %checked, label %link.next, label %check.one
check.one:
{_word("checked.slot", "check", 0)}
{_word("axis", "check", 1)}
{_word("expected", "check", 2)}
{_array_field("strides", "%checked.slot", STRIDES)}
{_word("stride", "strides", "%axis")}
%check.after = getelementptr i64, ptr %check, i64 3
%fits = icmp eq i64 %stride, %expected
br i1 %fits, label %check.next, label %refuse
refuse:
ret i32 {OTHER_LAYOUT}

link.next: ; each link is an array, an offset into it, and the parameter that must point there
%link = phi ptr [%links, %check.next], [%link.after, %link.one]
%linked = icmp eq ptr %link, %links.end
br i1 %linked, label %task.next, label %link.one
link.one:
{_word("slot", "link", 0)}
{_word("offset", "link", 1)}
{_word("parameter", "link", 2, "ptr")}
{_array_field("data", "%slot", DATA)}
%address = getelementptr i8, ptr %data, i64 %offset
store ptr %address, ptr %parameter
%link.after = getelementptr i64, ptr %link, i64 3
br label %link.next

task.next:
%record = phi ptr [%first, %link.next], [%record.after, %task.done]
%finished = icmp eq ptr %record, %end
br i1 %finished, label %finish, label %task.one
task.one:
{_word("kernel", "record", 0, "ptr")}
{_word("count", "record", 2)}
%high = call i64 @llvm.smin.i64(i64 %count, i64 %most)
%is.single = icmp eq i64 %count, 1
%has.none = icmp eq ptr %board, null
%is.alone = or i1 %is.single, %has.none
br i1 %is.alone, label %alone, label %post
alone:
%chunk = phi i64 [%low, %task.one], [%chunk.after, %alone]
call void %kernel(ptr %record, i64 %chunk)
%chunk.after = add i64 %chunk, 1
%has.more = icmp slt i64 %chunk.after, %high
br i1 %has.more, label %alone, label %task.done
post:
%posted = getelementptr i64, ptr %board, i64 {RECORD}
%done = getelementptr i64, ptr %board, i64 {DONE}
store ptr %record, ptr %posted
%posted.flags = getelementptr i64, ptr %board, i64 {POSTED_FLAGS}
store ptr %flags, ptr %posted.flags
store atomic i64 0, ptr %done monotonic, align 8
%low.after = add i64 %low, 1
%upper = shl i64 %low.after, 32
%range = or i64 %upper, %high
store atomic i64 %range, ptr %board release, align 8
call void %kernel(ptr %record, i64 %low)
br label %claim
claim:
%claims = load atomic i64, ptr %board acquire, align 8
%from = lshr i64 %claims, 32
%to = and i64 %claims, 4294967295
%is.left = icmp slt i64 %from, %to
%others = sub i64 %high, %to
br i1 %is.left, label %try, label %wait
try:
%fewer = add i64 %claims, 4294967296
%outcome = cmpxchg ptr %board, i64 %claims, i64 %fewer acq_rel acquire
%won = extractvalue {{i64, i1}} %outcome, 1
br i1 %won, label %work, label %claim
work:
call void %kernel(ptr %record, i64 %from)
br label %claim
wait:
%so.far = load atomic i64, ptr %done acquire, align 8
%all.in = icmp eq i64 %so.far, %others
br i1 %all.in, label %task.done, label %rest
rest:
{PAUSE}
br label %wait
task.done: ; the task that ends a round of a scan sets a length that leads back
{_word("length", "record", 1)}
%record.after = getelementptr i64, ptr %record, i64 %length
br label %task.next

finish:
call void @move_underflow(ptr %flags)
{_word("not.finite", "flags", 0)}
{_word("bad.index", "flags", 1)}
{_word("underflow", "flags", 2)}
%second = shl i64 %bad.index, 1
%both = or i64 %not.finite, %second
%all = or i64 %both, %underflow
%status = trunc i64 %all to i32
ret i32 %status
}}

define void @help(ptr %board, i64 %rank) nounwind {{
start:
%posted = getelementptr i64, ptr %board, i64 {RECORD}
%allowed.at = getelementptr i64, ptr %board, i64 {HELPERS}
%active.at = getelementptr i64, ptr %board, i64 {ACTIVE}
%done = getelementptr i64, ptr %board, i64 {DONE}
call void @forget_underflow()
br label %look
look:
%spins = phi i64 [0, %start], [0, %try], [0, %work], [%spins.after, %rest]
%claims = load atomic i64, ptr %board acquire, align 8
%allowed = load atomic i64, ptr %allowed.at monotonic, align 8
%from = lshr i64 %claims, 32
%to = and i64 %claims, 4294967295
%is.left = icmp slt i64 %from, %to
%is.wanted = icmp slt i64 %rank, %allowed
%may.take = and i1 %is.left, %is.wanted
br i1 %may.take, label %try, label %rest
try:
%fewer = sub i64 %claims, 1
%outcome = cmpxchg ptr %board, i64 %claims, i64 %fewer acq_rel acquire
%won = extractvalue {{i64, i1}} %outcome, 1
br i1 %won, label %work, label %look
work: ; the task cannot end before this chunk does, so its record is still the one that is posted
%record = load ptr, ptr %posted
%kernel = load ptr, ptr %record
%chunk = sub i64 %to, 1
call void %kernel(ptr %record, i64 %chunk)
{_word("flags", "board", POSTED_FLAGS, "ptr")}
call void @move_underflow(ptr %flags)
%before = atomicrmw add ptr %done, i64 1 release
br label %look
rest:
{PAUSE}
%active = load atomic i64, ptr %active.at monotonic, align 8
%is.active = icmp ne i64 %active, 0
%stays = and i1 %is.active, %is.wanted
%counted = add i64 %spins, 1
%spins.after = select i1 %stays, i64 0, i64 %counted
%is.patient = icmp slt i64 %spins.after, {IDLE_SPINS}
br i1 %is.patient, label %look, label %leave
leave:
ret void
}}
"""

_engine = jit.compile_module(TEXT)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_engine))  # a helper may still be spinning in it as Python exits
# One Python tuple is the cheapest argument to pass. A call releases the GIL.
drive = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.py_object)(_engine.get_function_address("drive"))
_help = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(_engine.get_function_address("help"))


class Board:
    """The words of memory through which the driver hands out chunks to the helpers."""

    def __init__(self) -> None:
        memory = np.zeros(32, np.int64)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))  # like the engine, it must outlive Python
        aligned = memory[-memory.ctypes.data % 64 // 8 :]
        self.words, self.address = aligned.data, aligned.ctypes.data
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=functools.partial(memory.fill, 0))


_board = Board()


def drive_with_helpers(arrays: tuple[Array, ...], helpers: int) -> int:
    """Run the tasks as `drive` does, and share their chunks with this many helpers."""
    with pool.helpers(functools.partial(_help, _board.address), helpers) as has_helpers:
        if not has_helpers:
            return int(drive(arrays))
        order = arrays[0]
        try:
            _board.words[HELPERS] = helpers
            _board.words[ACTIVE] = 1
            order[BOARD] = _board.address
            return int(drive(arrays))
        finally:
            _board.words[ACTIVE] = 0
            order[BOARD] = 0
