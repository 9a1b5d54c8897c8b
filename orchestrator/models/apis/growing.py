"""A conversation's JSON, of which only the new part is worked out for each request."""

from collections.abc import Callable, Sequence
from typing import Any

from orchestrator.models.apis.history import images_apart, regular
from orchestrator.models.apis.transport import json_bytes
from workers.protocol.messages import Message

_WORTH_KEEPING = 32
"""Shorter conversations, such as the sub-agents', are cheap and must not displace a long one."""


class GrowingHistory:
    def __init__(self, wire_message: Callable[[Message], dict[str, Any]]) -> None:
        self._wire_message = wire_message
        self._settled: tuple[Message, ...] = ()
        self._pieces: list[bytes] = []
        self._ids: set[str] = set()

    def entries(self, messages: tuple[Message, ...]) -> list[bytes]:
        """Pieces that, joined by commas, are the inside of the JSON array of these messages."""
        if len(messages) < _WORTH_KEEPING:
            return [self._convert(messages, set(), opens=True)]
        done = len(self._settled)
        # Comparing the very same objects costs next to nothing.
        if messages[:done] != self._settled or not _is_seam(messages, done):
            self._settled, self._pieces, self._ids, done = (), [], set(), 0
        seam = next(n for n in range(len(messages) - 1, -1, -1) if _is_seam(messages, n))
        if seam > done:
            self._pieces.append(self._convert(messages[done:seam], self._ids, opens=not done))
            self._settled = messages[:seam]
        return [*self._pieces, self._convert(messages[seam:], set(self._ids), opens=not seam)]

    def _convert(self, messages: Sequence[Message], ids: set[str], *, opens: bool) -> bytes:
        turns = images_apart(regular(messages, ids, opens=opens))
        return json_bytes([self._wire_message(turn) for turn in turns])[1:-1]


def _is_seam(messages: Sequence[Message], place: int) -> bool:
    """Whether nothing from `place` on can change the form of what precedes it."""
    roles = [one.role for one in messages[place - 1 : place + 1]]
    return place == 0 or roles in (["user", "assistant"], ["tool", "assistant"])
