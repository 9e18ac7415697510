"""Runs minewater with a wall clock that a test can step, by writing seconds to a file."""

import mmap
import os
import struct
import time


def step_to(path, offset_s):
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.write(struct.pack("d", offset_s))


if __name__ == "__main__":
    descriptor, true_time = os.open(os.environ["CLOCK_FILE"], os.O_RDONLY), time.time
    offset = memoryview(mmap.mmap(descriptor, 8, access=mmap.ACCESS_READ)).cast("d")
    time.time = lambda: true_time() + offset[0]

    from minewater.cli import main
    from minewater.daemon import keeper
    from minewater.daemon.store import compaction

    if "BUSY_RECORD" in os.environ:  # so that kills and faults fall on compactions
        keeper.TURN_EVERY_S, compaction.RECENT_BYTES = 0.2, 2**16
    main()
