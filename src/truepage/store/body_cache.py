"""Bodies kept in a serving process. They are named by their content, so none is ever out of date."""

from collections import OrderedDict


class BodyCache:
    """The oldest goes first: an order of use would cost every hit, to save a busy page one read in each turnover."""

    def __init__(self, capacity: int = 0) -> None:
        self.capacity = capacity
        self._bodies: OrderedDict[str, bytes] = OrderedDict()
        self._bytes = 0
        self.get = self._bodies.get

    def put(self, body_hash: str, body: bytes) -> None:
        if body_hash not in self._bodies:
            self._bodies[body_hash] = body
            self._bytes += len(body)
        while self._bytes > self.capacity:
            self._bytes -= len(self._bodies.popitem(last=False)[1])
