"""How many tokens a prompt has, without a tokenizer."""

from collections.abc import Iterable
from operator import attrgetter

from policies.limits import CHARS_PER_TOKEN
from workers.protocol.messages import Message, ToolSpec

_SIZE = attrgetter("size")


def prompt_size(messages: Iterable[Message], tools: Iterable[ToolSpec] = ()) -> int:
    size: int = sum(map(_SIZE, messages)) + sum(map(_SIZE, tools))
    return size


class TokenMeter:
    """Estimates from the server's count of the last prompt, plus the change since."""

    def __init__(self) -> None:
        self._size = 0
        self._tokens = 0

    def observe(self, size: int, tokens: int) -> None:
        # A count this low is a server that truncated, or that does not count.
        if tokens * 16 >= size:
            self._size, self._tokens = size, tokens

    def tokens(self, size: int) -> int:
        if size < self._size:
            return self._tokens * size // self._size
        return self._tokens + (size - self._size) // CHARS_PER_TOKEN
