"""Whether n-gram speculation speeds up the embedded engine, when it copies code and when not.

python -m tests.bench.speculation SOURCE NGRAM DRAFTED

An NGRAM of 0 switches it off. Otherwise that many tokens must match for DRAFTED to be guessed.
"""

import inspect
import os
import sys

import httpx2
import xllamacpp

from orchestrator.models.embedded.child import _parameters
from orchestrator.models.embedded.engine import cache_folder
from orchestrator.models.embedded.orders import Order
from orchestrator.models.embedded.sources import obtain
from policies.options.models import ModelOptions
from workers.text.decoding import split_lines

TASKS = {
    "copying": "Reply with this function, with `lines` renamed to `rows`.",
    "writing": "Write a function that undoes this one.",
}


def main(source, ngram, drafted):
    cache = cache_folder(ModelOptions())
    order = Order(source=source, cache=cache, window=2048, slots=1, threads=None, api_key="k")
    params = _parameters(order, *obtain(source, cache, lambda event: None))
    if int(ngram):
        kinds = xllamacpp.common_speculative_type
        params.speculative.types = [kinds.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        params.speculative.ngram_simple.size_n = int(ngram)
        params.speculative.ngram_simple.size_m = int(drafted)
    server = xllamacpp.Server(params)
    for name, task in TASKS.items():
        text = f"```python\n{inspect.getsource(split_lines)}```\n{task}"
        body = {"messages": [{"role": "user", "content": text}], "max_tokens": 80, "temperature": 0}
        timings = httpx2.post(
            f"{server.listening_address}/v1/chat/completions",
            headers={"Authorization": "Bearer k"},
            json=body | {"chat_template_kwargs": {"enable_thinking": False}},
            timeout=600,
            trust_env=False,
        ).json()["timings"]
        guessed = f"{timings.get('draft_n_accepted', 0)} of {timings.get('draft_n', 0)}"
        print(f"{name}: {timings['predicted_per_second']:.1f} tokens/s, {guessed} guesses kept")
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
