"""The figures as Markdown. Every ratio is between measurements of one run."""

from statistics import mean, median

from tests.bench.speed.projects import READS
from tests.support.token_counts import count_tokens

REPLY_SECONDS = 1
# The supervisor's two replies, and an explorer's reads and answer.
_IDEAL_SECONDS = (2 + READS + 1) * REPLY_SECONDS
_RATIOS = (
    ("Fan-out", "seconds", "ganger, warm", "deepagents", "under 1"),
    ("Fan-out", "seconds", "ganger, warm", "Codex", "under 1"),
    ("Fan-out", "seconds", "ganger, cold", "bare Ray", "1"),
    ("Launch to first request", "launch", "ganger, warm", "deepagents", "0.5"),
    ("Launch to first request", "launch", "ganger, cold", "deepagents", "0.5"),
    ("Peak memory", "mib", "ganger, warm", "bare Ray", "1.2"),
    ("Peak memory", "mib", "ganger, cold", "bare Ray", "1.2"),
)


def _print_table(head, rows):
    print()
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def print_race(trials):
    def middle(name, figure):
        return median(one[figure] for one in trials[name])

    def spread(name):
        seconds = [one["seconds"] for one in trials[name]]
        return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"

    def tokens(name, role):
        request = trials[name][0][role]
        return f"{count_tokens(request):,}" if request["tools"] else "no prompt"

    cells = {
        "Fan-out, launch to exit": spread,
        "Times the ideal": lambda name: f"{middle(name, 'seconds') / _IDEAL_SECONDS:.2f}",
        "Launch to first request": lambda name: f"{middle(name, 'launch'):.2f} s",
        "Supervisor's first request, tokens": lambda name: tokens(name, "supervisor"),
        "Explorer's first request, tokens": lambda name: tokens(name, "explorer"),
        "Peak memory (PSS)": lambda name: f"{middle(name, 'mib'):,.0f} MiB",
    }
    _print_table(["", *trials], [[title, *map(cell, trials)] for title, cell in cells.items()])
    ratios = [
        [title, f"{ours} to {peer}", target, f"{middle(ours, figure) / middle(peer, figure):.2f}"]
        for title, figure, ours, peer, target in _RATIOS
    ]
    _print_table(["Measure", "Ratio of", "Target", "Measured"], ratios)


def print_overhead(figures):
    for name, request in figures["lean"].items():
        print(
            f"A lean explorer's first request {name} a head start: {count_tokens(request)} tokens"
        )
    rows = []
    for name, rounds in figures["steps"].items():
        quarter = len(rounds[0]) // 4
        each = [(median(g), mean(g), median(g[:quarter]), median(g[-quarter:])) for g in rounds]
        times = map(median, zip(*each, strict=True))
        rows.append([name, *(f"{seconds * 1000:.1f} ms" for seconds in times)])
    _print_table(["Own time per step", "Median", "Mean", "First quarter", "Last quarter"], rows)
    starts = figures["starts"]
    bases = [name for name in starts if not name.startswith("ganger")]
    rows = [
        [f"`{name}`", f"{took * 1000:.0f} ms", *(f"{took / starts[base]:.2f}" for base in bases)]
        for name, took in starts.items()
    ]
    _print_table(["Start-up", "Median", *(f"Times `{base}`" for base in bases)], rows)
