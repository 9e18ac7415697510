"""Campbell Scientific's TOA5 tables."""

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, titled
from minewater.site.hints import IGNORE

OVER_RANGE = 7999.0  # the most that its two-byte numbers hold


def conventions(header: Header) -> Conventions | None:
    if not header.logger:
        return None
    return Conventions(titled(header, {"record": IGNORE}), no_data=(OVER_RANGE,))
