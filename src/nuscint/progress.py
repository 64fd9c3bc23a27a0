"""Progress of long work, reported through the logger `nuscint`, which the command sends to standard error."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from datetime import timedelta

log = logging.getLogger("nuscint")

REPORT_EVERY_S = 3.0


def track[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, saying now and then how far the work is. Short work stays silent."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    start = first_done = last_report = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if done == 1:
            # The first item may include compiling, so it tells nothing of the time left.
            first_done = now
        # Reports thin out, so that a day-long batch job leaves a readable log.
        if now - last_report < max(REPORT_EVERY_S, 0.1 * (now - start)):
            continue
        last_report = now
        if total and done > 1:
            left = timedelta(seconds=round((now - first_done) * max(total - done, 0) / (done - 1)))
            log.info("%s: %d of %d, %s left", label, done, total, left)
        else:
            log.info("%s: %d done", label, done)
