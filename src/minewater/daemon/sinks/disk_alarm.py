"""The one alarm that the engine cannot raise, because it could not be stored."""

from contextlib import suppress
from pathlib import Path

from minewater.core.events import SITE_STATION, Alarm, alarm_id, clear_of
from minewater.core.words import say
from minewater.daemon.runtime import DISK_FAULT
from minewater.site.built_in import DISK_RULE

ACTION = say(f"do-{DISK_RULE}")
STEADY_S = 10.0  # a nearly full disk takes some writes and not others


class DiskAlarm:
    """Its time is written over a file that is already there, so that it clears after a restart."""

    def __init__(self, site_name: str, folder: Path, now: float) -> None:
        self._site, self._memo = site_name, folder / "disk-alarm"
        self._failed_at = now
        self.standing: Alarm | None = None
        with suppress(OSError, ValueError):
            self.standing = self._raised(float(self._memo.read_bytes()), DISK_FAULT)
        self._remember()

    def step(self, fault: str, now: float) -> Alarm | None:
        """Return the raise or the clear that the runtime's fault now calls for."""
        if fault.startswith(DISK_FAULT):
            self._failed_at = now
            if not self.standing:
                self.standing = self._raised(now, fault)
                self._remember()
                return self.standing
        elif self.standing and abs(now - self._failed_at) >= STEADY_S:
            raised, self.standing = self.standing, None
            self._remember()
            return clear_of(raised, now, say("disk-mended"))
        return None

    def _raised(self, time: float, fault: str) -> Alarm:
        place = self._site, SITE_STATION, DISK_RULE
        own_id = alarm_id(*place, "raised", time)
        return Alarm(own_id, *place, "raised", "critical", time, fault, ACTION)

    def _remember(self) -> None:
        with suppress(OSError):
            self._memo.touch()
            with self._memo.open("r+") as file:
                file.write(f"{self.standing.time if self.standing else '':<32}")
