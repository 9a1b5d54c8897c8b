"""Weighing what is known of each line that a failing test runs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from workers.fixing.edits.flow import misplaced
from workers.fixing.edits.function import Function, statement_rows
from workers.fixing.suspects import Excerpt, Finder
from workers.index.terms import count_terms
from workers.runners.results import CheckResult, Failure, Lead, Place

Line = tuple[str, int]

MAX_LEADS = 150
_WEIGHED_FUNCTIONS = 60
_SHOWN_VALUES = 4
_VALUES_CHARS = 240
# What each sign adds to the logarithm of a function's odds. They were set on bugs in apispec.
_WORTH = {
    "spectrum": 3.0,
    "never passes": 0.5,
    "run by all": 4.0,
    "innermost": 1.7,
    "misplaced": 3.5,
    "unused": 0.4,
    "dead branch": 1.0,
    "words of the failure": 2.5,
    "words of the title": 3.5,
    "named": 2.0,
    "size": -1.0,
    "reported": 2.0,
    "changed": 12.0,
}
# The search goes by these odds, and must still reach a function that they rank too low.
_TEMPERING = 0.6


@dataclass
class Spectrum:
    failed: dict[str, list[Line]] = field(default_factory=dict)
    passed: Counter[Line] = field(default_factory=Counter)
    values: dict[str, dict[str, str]] = field(default_factory=dict)

    def scores(self) -> dict[Line, float]:
        """Ochiai's measure, where the best line has 1."""
        runs = Counter(line for lines in self.failed.values() for line in set(lines))
        found = {line: n / math.sqrt(n + self.passed[line]) for line, n in runs.items()}
        best = max(found.values(), default=1)
        return {line: score / best for line, score in found.items()}


def ranked(
    finder: Finder,
    result: CheckResult,
    spectrum: Spectrum,
    reported: Sequence[Place],
    changed: Sequence[Place],
) -> tuple[Failure, ...]:
    """The failures, with leads for each cause. `reported` are the other checks' errors."""
    if not (spectrum.failed and result.examples):
        return result.failures
    scores = spectrum.scores()
    lines: dict[Excerpt, dict[Line, float]] = {}
    for line, score in sorted(scores.items(), key=lambda pair: (-pair[1], pair[0])):
        for function in finder.around([Place(path=line[0], line=line[1])]):
            lines.setdefault(function, {})[line] = score
    signs = signs_of(finder, result.examples, spectrum, lines, reported, changed)
    odds = {
        f: math.exp(_TEMPERING * sum(_WORTH[sign] * n for sign, n in signs[f].items()))
        for f in signs
    }
    marked = {(p.path, p.line) for p in (*reported, *changed)}
    marked.update((p.path, p.line) for one in result.examples for p in one.frames[:1])
    weights = {
        line: odds[function] / max(odds.values()) * _share(score, lines[function], line in marked)
        for function in odds
        for line, score in lines[function].items()
    }

    def with_leads(failure: Failure) -> Failure:
        ran = weights.keys() & spectrum.failed.get(failure.test, ())
        best = sorted(ran, key=lambda line: (-weights[line], line))[:MAX_LEADS]
        leads = tuple(Lead(path=p, line=n, weight=round(weights[p, n], 4)) for p, n in best)
        seen = spectrum.values.get(failure.test, {})
        shown = (one.place for one in finder.around(leads)[:_SHOWN_VALUES])
        values = {place: seen[place][:_VALUES_CHARS] for place in shown if seen.get(place)}
        return failure.model_copy(update={"leads": leads, "values": values})

    return tuple(with_leads(one) if one in result.examples else one for one in result.failures)


def _share(score: float, lines: dict[Line, float], is_marked: bool) -> float:
    """A wrong condition is run by every test, and only its branch stands out. So none gets 0."""
    return 1 if is_marked else 0.4 + 0.55 * score / max(lines.values())


def signs_of(
    finder: Finder,
    failures: Sequence[Failure],
    spectrum: Spectrum,
    lines: dict[Excerpt, dict[Line, float]],
    reported: Sequence[Place],
    changed: Sequence[Place],
) -> dict[Excerpt, dict[str, float]]:
    stacks = [finder.around(finder.in_sources(one.frames)) for one in failures]
    titles = [count_terms(one.test.rpartition("::")[2]) for one in failures]
    erring, altered = finder.around(reported), finder.around(changed)
    certain = [*altered, *(stack[0] for stack in stacks if stack)]
    functions = dict.fromkeys([*list(lines)[:_WEIGHED_FUNCTIONS], *filter(lines.get, certain)])
    runs = [set(one) for one in spectrum.failed.values()]
    reached = set(spectrum.passed).union(*runs)
    codes = {one: count_terms(one.code) for one in functions}
    texts = {one: count_terms(one.text) for one in functions}
    by_complaint = _likeness([count_terms(_said(one)) for one in failures], codes)
    by_title = _likeness(titles, texts)

    def signs(one: Excerpt) -> dict[str, float]:
        source = finder.text(one.path).encode(errors="replace")
        function = Function.at(one.path, source, one.definition.first)
        unused = (
            {name for name in function.variables if not function.uses[name]} if function else set()
        )
        starts = [statement_rows(block[0]) for block in function.blocks[1:]] if function else []
        name = count_terms(one.definition.name)
        return {
            "spectrum": math.log(max(lines[one].values())),
            "never passes": not any(spectrum.passed[line] for line in lines[one]),
            "run by all": fmean(not run.isdisjoint(lines[one]) for run in runs),
            "innermost": fmean(stack[:1] == [one] for stack in stacks),
            "misplaced": bool(function and misplaced(function)),
            "unused": bool(unused - {"self", "cls", "args", "kwargs"}),
            "dead branch": any(reached.isdisjoint((one.path, n) for n in rows) for rows in starts),
            "words of the failure": by_complaint[one],
            "words of the title": by_title[one],
            "named": fmean(len(name & title) / max(len(name), 1) for title in titles),
            "size": math.log(len(lines[one])),
            "reported": one in erring,
            "changed": one in altered,
        }

    return {one: signs(one) for one in functions}


def _said(failure: Failure) -> str:
    """Without its frames, which name every function on the way."""
    return " ".join([line for line in failure.lines if line.startswith("E ")] or failure.lines)


def _likeness(
    queries: Sequence[Counter[str]], functions: dict[Excerpt, Counter[str]]
) -> dict[Excerpt, float]:
    """By the words that they share, of which a rare one counts most. The best has 1."""
    spread = Counter(term for terms in functions.values() for term in terms)
    found = {
        function: sum(1 / spread[term] for query in queries for term in query & terms)
        / math.log(len(terms) + 3)
        for function, terms in functions.items()
    }
    best = max(found.values(), default=0) or 1
    return {function: likeness / best for function, likeness in found.items()}
