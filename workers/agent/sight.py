"""Which lines an agent has been shown, and so may cite."""

from collections.abc import Iterable

from workers.protocol.messages import Seen


class Sight:
    def __init__(self) -> None:
        self._spans: dict[str, dict[tuple[int, int], None]] = {}
        self.looked = False
        """Whether the agent has had any look at the workspace, even one that found nothing."""
        self.visited: set[str] = set()
        """The files that it saw through its own calls."""

    @property
    def paths(self) -> list[str]:
        return list(self._spans)

    def add(self, shown: Iterable[Seen]) -> None:
        shown = list(shown)
        self.looked = True
        self.visited.update(span.path for span in shown)
        self.hand(shown)

    def hand(self, shown: Iterable[Seen]) -> None:
        """Note lines that the agent was given unasked."""
        for span in shown:
            self._spans.setdefault(span.path, {})[span.first, span.last] = None

    def forget(self) -> None:
        self._spans.clear()

    def saw(self, path: str, line: int) -> bool:
        return any(first <= line <= last for first, last in self._spans.get(path, ()))

    def places(self, limit: int) -> tuple[str, ...]:
        """Every `path:line` seen, or none if there are more than `limit`."""
        places: dict[str, None] = {}
        for path, spans in self._spans.items():
            for first, last in spans:
                places |= dict.fromkeys(f"{path}:{line}" for line in range(first, last + 1))
                if len(places) > limit:
                    return ()
        return tuple(places)
