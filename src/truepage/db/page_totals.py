"""Says in which running totals a page counts. The session keeps them up, and `totals` reads them."""

from collections import Counter

from truepage.db import input_users
from truepage.db.mapping import StoredPage
from truepage.model.schedule import Lane


def add(totals: Counter[tuple[str, int]], stored: StoredPage, sign: int) -> None:
    """`totals` is keyed by name and bucket. A `sign` of -1 takes the page out of them."""
    for name in input_users.totals(stored.page):
        totals[name, 0] += sign
    if target := stored.page.target:
        totals["count targets", 0] += sign
        totals["count listed", 0] += sign * target.listed
        totals["count discovered", 0] += sign * target.discovered
        totals["count suppressed", 0] += sign * bool(target.suppressed)
        totals["count held", 0] += sign * bool(target.held)
        totals[f"condition {stored.condition}", 0] += sign
        totals["count orphaned", 0] += sign * (target.orphaned_at is not None)
        if stored.lane is not None and stored.rank is not None:
            totals["count waiting", 0] += sign * (stored.lane <= Lane.WAITING_UNKNOWN)
            totals[f"lane {target.site} {target.route}", stored.lane] += sign
            totals["minute", max(0, int(stored.rank // 60))] += sign
    for copy in stored.page.copies.values():
        for route in {copy.route, target.route if target else copy.route}:
            totals[f"scope {route}", 0] += sign
        if copy.kind == "render":
            totals["count copies", 0] += sign
            totals["count copy_bytes", 0] += sign * copy.size
            totals["count wrong", 0] += sign * copy.is_wrong
        else:
            totals["count expiring", 0] += sign
            totals["count expiring_bytes", 0] += sign * copy.size
