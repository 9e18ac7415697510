"""How long a person waits to zoom through ten years of a simulated 15-minute logger.

Chromium opens the whole record on a real daemon. It then halves the period about a spike until
single readings show, and doubles it back. Each wait runs from the key to the frame after the
charts have their new data.
"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from minewater.core.times import DAY_S
from tests.support.browser import Screen, chromium
from tests.support.daemon import DaemonProcess, usage
from tests.support.long_record import EVERY_S, SONDE, fill

YEARS, HALVINGS = 10, 12
SPIKE_ROW, SPIKE_M = 222_222, 1240.123
WAIT_MS = """async (key) => {
  const began = performance.now();
  if (key) document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key }));
  else location.hash = "#/station/logger?span=all";
  do await new Promise(requestAnimationFrame);
  while (!document.querySelector('.trends[aria-busy="false"]'));
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def zoom(page, daemon):
    """Prints the wait, and the CPU time of the daemon and of the page's main thread."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu_s():
        metrics = {
            m["name"]: m["value"] for m in devtools.send("Performance.getMetrics")["metrics"]
        }
        return np.array([usage(daemon.process.pid).cpu_s, metrics["TaskDuration"]])

    page.wait_for_selector("main footer")
    before_s = cpu_s()
    report("the whole record", [page.evaluate(WAIT_MS, "")], cpu_s() - before_s)
    level = page.locator('[data-plot="measured level_m"]')
    box = level.locator(".u-over").bounding_box()
    level.focus()
    share = 1 - SPIKE_ROW * EVERY_S / (YEARS * 365 * DAY_S)
    page.mouse.move(box["x"] + box["width"] * share, box["y"] + 20)
    for key in ("ArrowLeft",) * 40 + ("ArrowRight",) * 80:  # onto the spike
        if str(SPIKE_M) in level.inner_text():
            break
        level.press(key)
    before_s = cpu_s()
    waits_ms = [page.evaluate(WAIT_MS, "+") for _ in range(HALVINGS)]
    assert str(SPIKE_M) in level.inner_text()
    assert "Zoom in" not in page.locator(".remarks").inner_text()
    waits_ms += [page.evaluate(WAIT_MS, "-") for _ in range(HALVINGS)]
    report("a zoom", waits_ms, cpu_s() - before_s)


def report(what, waits_ms, cpu_s):
    daemon_ms, page_ms = 1000 * cpu_s / len(waits_ms)
    print(
        f"  {what}: {median(waits_ms):.0f} ms, at most {max(waits_ms):.0f}; "
        f"CPU ms in the daemon {daemon_ms:.0f}, and in the page {page_ms:.0f}"
    )


def main():
    for series in (SONDE, (*SONDE, *(f"probe_{number}" for number in range(20)))):
        print(f"{len(series)} series")
        with TemporaryDirectory() as scratch, chromium() as browser:
            (state := Path(scratch, "state")).mkdir()
            fill(state, "logger", time.time() // 1, YEARS, series, {SPIKE_ROW: SPIKE_M})
            daemon = DaemonProcess(Path(scratch), "[stations.logger]")
            try:
                daemon.start()
                zoom(Screen(browser, daemon.url).open(), daemon)
            finally:
                daemon.kill()


if __name__ == "__main__":
    main()
