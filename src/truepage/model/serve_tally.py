"""Counts a copy's serves, so that those which may have been wrong are known once the copy is found wrong."""

from truepage.model.structs import Frozen


class ServeTally(Frozen, frozen=True, gc=False):
    """The store adds each serve. Only `findings` clears them."""

    serves: int = 0
    """How many of the copy's serves no confirmation has come after."""
    earlier_serves: int = 0
    served_at: float = 0
    pending_serves: int = 0
    """This many of `serves` were made by `pending_at`, so that a copy which is served all the time is cleared too."""
    pending_at: float = 0

    @property
    def total(self) -> int:
        return self.serves + self.earlier_serves

    def cleared(self, at: float) -> "ServeTally":
        """The copy was right at that time, which says nothing about the serves that came later."""
        if self.pending_at >= at:
            return self
        left = 0 if self.served_at < at else self.serves - self.pending_serves
        return ServeTally(left, self.total - left, self.served_at, left, self.served_at)

    def handed_on(self, at: float) -> "ServeTally":
        """Returns the tally of a copy that was read at that time, and that has the same page as this one."""
        left = self.cleared(at).serves
        return ServeTally(left, 0, self.served_at, left, self.served_at)
