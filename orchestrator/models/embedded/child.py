"""The engine's process: fetch the model, and serve it until killed."""

import os
import platform
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path

from orchestrator.models.embedded.orders import Failure, Listening, News, Order
from policies.errors import GangerError, UsageError
from workers.protocol.events import Event, Notice, Progress

# llama.cpp notices a closed connection only between batches.
_BATCH_TOKENS = 256
_WARNINGS_ONLY = 2
_HEADER_BYTES = 32 << 20


def main() -> None:
    order = Order.model_validate_json(sys.stdin.buffer.readline())
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)

    def send(news: News) -> None:
        channel.write(news.model_dump_json() + "\n")
        channel.flush()

    def emit(event: Event) -> None:
        if isinstance(event, Progress):
            send(News(progress=event))
        elif isinstance(event, Notice):
            send(News(notice=event))

    from orchestrator.models.embedded.sources import obtain

    try:
        name, path = obtain(order.source, order.cache, emit)
    except (GangerError, OSError) as error:
        text = str(error) if isinstance(error, GangerError) else f"Cannot keep the model: {error}"
        send(News(failure=Failure(text=text, usage=isinstance(error, UsageError))))
        return
    import xllamacpp  # type: ignore[import-untyped]

    emit(Progress(task=f"Loading {name}", done=0, total=1))
    running = xllamacpp.Server(_parameters(order, name, path))
    emit(Progress(task=f"Loading {name}", done=1, total=1))
    send(News(listening=Listening(address=running.listening_address, name=name)))
    threading.Event().wait()


def _parameters(order: Order, name: str, path: Path) -> object:
    import psutil
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.model_alias = {name}
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [order.api_key]
    params.ui = False
    params.warmup = False
    params.verbosity = _WARNINGS_ONLY
    params.n_parallel = order.slots
    params.n_ctx = order.window * order.slots
    params.n_batch = params.n_ubatch = _BATCH_TOKENS
    # On x86, Q4_K's own kernel reads a prompt faster than the one for rearranged weights.
    params.no_extra_bufts = platform.machine() == "x86_64" and _is_q4_k(path)
    # The prompts of agents that wait for a slot are parked in this much memory.
    params.cache_ram_mib = min(params.cache_ram_mib, psutil.virtual_memory().available // 4 >> 20)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = order.threads or _usable_cores()
    return params


def _is_q4_k(path: Path) -> bool:
    """gguf's reader would take seconds, since it parses the whole vocabulary."""
    from gguf import GGUFValueType, Keys, LlamaFileType

    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return any(
        Keys.General.FILE_TYPE.encode() + struct.pack("<II", GGUFValueType.UINT32, kind) in header
        for kind in (LlamaFileType.MOSTLY_Q4_K_S, LlamaFileType.MOSTLY_Q4_K_M)
    )


def _usable_cores() -> int:
    """Threads that have to share a core wait for each other, and run many times slower."""
    import psutil

    logical = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # A small virtual machine's two hyperthreads still beat one.
    cores = min(logical, max(psutil.cpu_count(logical=False) or logical, 2))
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(1, int(quota) // int(period)))
    return cores


if __name__ == "__main__":
    main()
