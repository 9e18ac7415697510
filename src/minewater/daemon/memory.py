"""Keeps the memory of a process that runs for months at what it needs."""

import asyncio
import ctypes
import gc
import platform

import pyarrow as pa

COLLECT_EVERY_S = 15.0

# Only glibc's allocator has these settings. The numbers are those of its malloc.h.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_allocator() -> None:
    """Call before any thread starts.

    Left to itself glibc gives each thread a heap, which stays as large as that thread's worst
    flood. It also moves ever larger blocks into those heaps, where small ones then pin them.
    """
    if _GLIBC:
        pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own keeps what compaction has used
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)  # or each batch would shrink and regrow it


def release() -> None:
    """Free what failed attempts leave behind, and hand free pages back to the system.

    An error and its traceback make a cycle, which holds all that was being sent. Left to itself the
    collector counts objects and not bytes: it would search each batch in vain, and miss these.
    """
    gc.collect()
    hand_back()


def hand_back() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(ctypes.c_size_t(0))


async def collect_cycles() -> None:
    gc.freeze()  # the libraries, which would make each collection ten times as long
    gc.disable()
    while True:
        await asyncio.sleep(COLLECT_EVERY_S)
        release()
