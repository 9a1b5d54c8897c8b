"""What a review leaves for the next one: its results, and what each of them rests on."""

from pydantic import Field

from policies.frozen import Frozen
from workers.review.claims import Claim
from workers.review.evidence import Reproduction

# What was found in each excerpt, by its digest. A claim's line counts from the excerpt's first.
Results = dict[str, tuple[Claim, ...]]


class Grounds(Frozen):
    """Of one reviewer's results."""

    excerpts: tuple[str, ...]
    """The digests of what it reviewed."""
    read: tuple[str, ...] | None = None
    """The other files that it saw. None if that is unknown, and so may be any."""
    sought: tuple[str, ...] = ()


class Memory(Frozen):
    head: str = ""
    """The commit that was reviewed."""
    about: str | None = None
    """A hash of the title and the description."""
    grounds: tuple[Grounds, ...] = ()
    reproductions: dict[str, Reproduction] = Field(default_factory=dict)
    """Those that held, by their finding's fingerprint. They are run again, and not believed."""
    results: Results = Field(default_factory=dict, exclude=True)
