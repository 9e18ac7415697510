import platform
import subprocess
import sys

import pytest

# Threads take turns at a flood, and each keeps a little of it.
FLOODS = """
import os, threading
from minewater.daemon import memory
from tests.support.daemon import usage

def flood():
    bytearray(30 * 2**20)
    blocks = [bytearray(b"x") * size for size in [2**22] * 5 + [2000] * 15_000]
    kept.extend(blocks[:5:-1000])
    del blocks
    done.release()
    threading.Event().wait()

memory.tune_allocator()
kept, done, before = [], threading.Semaphore(0), usage(os.getpid()).resident_mib
for _ in range(4):
    threading.Thread(target=flood, daemon=True).start()
    done.acquire()
print(usage(os.getpid()).resident_mib - before)
memory.release()
print(usage(os.getpid()).resident_mib - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc's allocator that grows")
def test_the_memory_of_a_flood_is_given_back(request):
    printed = subprocess.check_output([sys.executable, "-c", FLOODS], cwd=request.config.rootpath)
    after_floods_mib, after_release_mib = map(float, printed.split())
    assert after_floods_mib < 60  # one flood is 50, and with a heap for each thread four stay
    assert after_release_mib < 10
