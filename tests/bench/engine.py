"""The engine's speed under several settings. They take turns, since the machine's speed drifts.

python -m tests.bench.engine TOKENS ROUNDS "MODEL.gguf [NAME=VALUE ...]" ...

Each row is the embedded engine with ganger's settings, but for `batch`, `flash` (0 or 1) and
`repack` (0 or 1). `preload` is another build of its kernels (libggml-cpu.so). With `server`, that
llama-server runs in its place. Every row has a thread for each core that `taskset` allows.
"""

import os
import random
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import httpx2

from orchestrator.models.embedded.child import _parameters, _usable_cores
from orchestrator.models.embedded.orders import Order

WINDOW, OUTPUT_TOKENS, KEY = 4096, 12, "key"


def read_row(row):
    model, *settings = row.split()
    return model, dict(one.split("=", 1) for one in settings)


def serve(row, port):
    import xllamacpp

    model, given = read_row(row)
    order = Order(source=model, cache=Path(), window=WINDOW, slots=1, threads=None, api_key=KEY)
    params = _parameters(order, "model", Path(model))
    params.port, params.cache_ram_mib = int(port), 0
    params.n_batch = params.n_ubatch = int(given.get("batch", params.n_batch))
    if "flash" in given:
        params.flash_attn_type = xllamacpp.llama_flash_attn_type(int(given["flash"]))
    if "repack" in given:
        params.no_extra_bufts = given["repack"] == "0"
    _server = xllamacpp.Server(params)
    threading.Event().wait()


def start(row, stack):
    model, given = read_row(row)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, "-m", __spec__.name, "serve", row, port]
    if "server" in given:
        command = [given["server"], "-m", model, "--port", port, "-c", str(WINDOW), "-np", "1"]
        command += ["-t", str(_usable_cores()), "--no-warmup", "--cache-ram", "0"]
    variables = os.environ | {"LD_PRELOAD": given.get("preload", "")}
    process = stack.enter_context(
        subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL)
    )
    stack.callback(process.kill)
    address, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {KEY}"}
    client = httpx2.Client(base_url=address, headers=headers, timeout=900, trust_env=False)
    while process.poll() is None:
        with suppress(httpx2.TransportError):
            if client.get("health").is_success:
                return client
        time.sleep(0.5)
    sys.exit(f"It did not start: {row}")


def main(tokens, rounds, *rows):
    timings = {row: [] for row in rows}
    with ExitStack() as stack:
        clients = {row: start(row, stack) for row in rows}
        for turn in range(int(rounds)):
            prompt = random.Random(turn).choices(range(1000, 9000), k=int(tokens))
            body = {"prompt": prompt, "n_predict": OUTPUT_TOKENS, "ignore_eos": True}
            for row, client in clients.items():
                timings[row].append(client.post("completion", json=body).json()["timings"])
    speeds = {row: [one["prompt_per_second"] for one in each] for row, each in timings.items()}
    for row, each in speeds.items():
        ratio = median(own / first for own, first in zip(each, speeds[rows[0]], strict=True))
        output = median(one["predicted_per_second"] for one in timings[row])
        print(
            f"{row}: prompt {median(each):.1f} tokens/s ({min(each):.1f} to {max(each):.1f}), "
            f"{ratio:.2f} times the first row; output {output:.1f}"
        )


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1] == "serve" else main(*sys.argv[1:])
