"""What a request costs on each API as a conversation grows: `python -m tests.bench.apis`.

The figure is the processor time of the asking thread, so the imitated server's work is left out.
"""

import time
from statistics import median

from tests.support.gates import GREP, gate_to, question
from tests.support.imitations.base import Turn
from tests.support.imitations.local import Ollama, Vllm
from tests.support.imitations.makers import Anthropic, OpenAi
from workers.protocol.messages import Message, Request

APIS = {"Chat Completions": Vllm, "Ollama": Ollama, "Responses": OpenAi, "Messages": Anthropic}
STEPS = 500
MARKS = (25, 125, 500)
SAMPLES = 15
RESULT = "src/package/module.py:12: SOME_CONSTANT = 12\n" * 15


def converse(kind):
    """The seconds of each step."""
    messages, seconds = question().messages, []
    with kind(Turn(calls=[("grep", {"pattern": "a"})], thinking="Hm.")) as server:
        server.window = 1_000_000
        with gate_to(server, tool_mode="native", context_window=server.window) as bench:
            for _ in range(STEPS):
                began = time.thread_time()
                said = bench.ask(Request(messages=messages, tools=(GREP,))).message
                seconds.append(time.thread_time() - began)
                messages += (said, Message(role="tool", text=RESULT, answers=said.calls[0]))
                server.requests.clear()
    return seconds


def main():
    print(f"| API | {' | '.join(f'At step {mark}' for mark in MARKS)} |")
    print(f"|---{'|---' * len(MARKS)}|")
    for name, kind in APIS.items():
        seconds = converse(kind)
        cells = (f"{median(seconds[mark - SAMPLES : mark]) * 1000:.1f} ms" for mark in MARKS)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
