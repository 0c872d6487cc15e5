"""What is stored of an endpoint's noise. `noise` and `volatile` learn it."""

from typing import Literal

from truepage.checking.inputs.flapping import Flips
from truepage.model.structs import Frozen, replace

Role = Literal["own", "listed", "other"]
"""Whether a page is about the thing that has changed, only lists it, or neither. A product's own page may show what a
list of products doesn't, so each role has its own lessons."""
ENOUGH = 3
"""This many lessons make a path quiet or a ticker, or show that it is not volatile."""
_MOST_PATHS = 500


class Quiet(Frozen, frozen=True):
    """What renders have shown about the changes at one path."""

    harmless: int = 0
    least: float | None = None
    """The least number that was harmless."""
    shown_up_to: float | None = None
    """The greatest number that has made a difference to a page."""
    times: bool = False
    values: tuple[str, ...] = ()
    """Digests of the other values that were harmless."""
    idle_instants: int = 0
    """How many of its times have passed with no effect on a page. It is negative once one has had an effect."""
    last_taught_by: str = ""
    """A digest of the answer that last counted as a lesson."""
    may_show: bool = False
    """A change of it that was no number or time has seemed to change a page, so it is never quiet."""


class Lesson(Frozen, frozen=True):
    volatile: bool = False
    proofs: int = 0
    """How many inputs have proved it volatile. It is negative once one has had the same value twice."""
    unproven: bool = False
    """It is volatile in other inputs of the endpoint. This is never stored."""
    steady: int = 0
    """How often a change was still the same when the input was asked again."""
    growth: int = 0
    """How much speaks for a ticker. It is negative once the number has fallen."""
    penalty: int = 0
    """After an audit has blamed it, it must grow this many times before it can be a ticker again."""
    own: Quiet = Quiet()
    listed: Quiet = Quiet()
    other: Quiet = Quiet()
    """There is one for each `Role`."""

    def quiet(self, role: Role) -> Quiet:
        return self.own if role == "own" else self.listed if role == "listed" else self.other

    def with_quiet(self, role: Role, quiet: Quiet) -> "Lesson":
        if role == "own":
            return replace(self, own=quiet)
        return replace(self, listed=quiet) if role == "listed" else replace(self, other=quiet)

    @property
    def quietest(self) -> Quiet:
        return max(self.own, self.listed, self.other, key=lambda quiet: quiet.harmless)


_NOTHING = Lesson()


class Lessons(Frozen, frozen=True):
    """What has been learned of one endpoint, by general path."""

    paths: dict[str, Lesson] = {}
    void_before: float = 0
    """A volatile path was forgotten then, so the answers of earlier renders may lack a value that matters."""
    mistakes: int = 0
    audits: tuple[bool, ...] = ()
    """For documents: whether each of the last few pages with no changed input had changed all the same."""
    proofs: dict[str, int] = {}
    """For builds: on how many pages both devices have still agreed. It is negative once they have differed on one."""
    flips: dict[str, Flips] = {}
    """For builds and assets: how they have gone back and forth."""
    shuffling: tuple[str, ...] = ()
    """For builds: the site's endpoints that have a list with other things at every call."""
    replaced: dict[str, float] = {}
    """For builds: digests of values that such a list may have shown, and when each was found replaced."""
    forgot_at: float = 0
    """Values that were replaced up to then are no longer remembered."""

    def at(self, path: str) -> Lesson:
        return self.paths.get(path, _NOTHING)

    def with_lesson(self, path: str, lesson: Lesson) -> "Lessons":
        """When there is no room, the oldest path of which nothing is ignored makes way."""
        if lesson == self.at(path):
            return self
        paths = self.paths | {path: lesson}
        if len(paths) > _MOST_PATHS:
            del paths[next((other for other, one in paths.items() if _ignores_nothing(one)), path)]
        return replace(self, paths=paths)

    def lists(self, varying: str) -> tuple[str, ...]:
        """Returns the lists whose `ORDER` or `MEMBERS` are volatile, as the start of their elements' paths."""
        found = (path for path, lesson in self.paths.items() if lesson.volatile and path.endswith(varying))
        return tuple(f"{path.removesuffix(varying)}[]" for path in found)


def _ignores_nothing(lesson: Lesson) -> bool:
    return (
        not (lesson.volatile or any(quiet.may_show for quiet in (lesson.own, lesson.listed, lesson.other)))
        and max(lesson.growth, lesson.quietest.harmless) < ENOUGH
    )
