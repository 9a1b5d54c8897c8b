import contextlib
import io
import json
import os
import re
from pathlib import Path

import cmarkgfm
import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.jobs.review.anchoring import Anchors
from orchestrator.jobs.review.findings import Assessment, Omission
from orchestrator.jobs.review.formats.escaping import markdown, phrase
from orchestrator.jobs.review.formats.github import annotations
from orchestrator.jobs.review.formats.gitlab import code_quality
from orchestrator.jobs.review.formats.markdown import comment, document
from orchestrator.jobs.review.formats.sarif import sarif
from orchestrator.jobs.review.formats.terminal import terminal
from orchestrator.jobs.review.formats.writing import print_as
from tests.support.diffs import CART, FAULTY_CART, claim, unified
from workers.diffs.parsing import parse_diff
from workers.review.evidence import Proof

PATH = "sh op/a,b:é.py"
UNRULY = (
    "50% @octocat\n::stop-commands::x\r ::error::y\u2028::error::w ##[error]z "
    "\x1b[2J <img src=x> ![a](b) ```"
)


def assessment(**text):
    anchors = Anchors(parse_diff(unified(PATH, CART, FAULTY_CART)), lambda file: None)
    said = [
        claim("amount = item", path=PATH, suggestion="amount += item", **text),
        claim("if not items:", path=PATH, severity="low", title="Guard removed"),
    ]
    return Assessment(
        changed_files=3,
        findings=tuple(map(anchors.anchor, said)),
        unanchored=(claim("nowhere", **text),),
        unreviewed=(Omission(path="logo.png", why="binary file"),),
        skipped=(Omission(path="uv.lock", why="lockfile"),),
    )


def test_terminal_frames_the_code():
    text = terminal(assessment()).plain
    assert f"high {PATH}:11 Total is overwritten\n" in text
    assert "  10 |             raise ValueError(item)\n> 11 |         amount = item.price" in text
    assert "Not reviewed\n  - logo.png: binary file" in text
    assert text.splitlines()[-1].startswith(
        "Incomplete: 1 file not fully reviewed. 2 findings, 1 b"
    )


@pytest.mark.parametrize("name", ["terminal", "markdown", "github"])
def test_prints_in_an_ascii_locale(name):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as out:
        print_as(assessment(), name)
    out.flush()
    assert "é.py" in out.buffer.getvalue().decode()


def test_annotations():
    first, second, third, _ = annotations(assessment(body="50%\nof it")).split("\n")
    assert first == (
        "::error file=sh op/a%2Cb%3Aé.py,line=11,endLine=11,title=high%3A Total is overwritten"
        "::50%25%0Aof it"
    )
    assert second.startswith("::warning file=sh op/a%2Cb%3Aé.py,line=16,")
    assert third == "::warning file=logo.png,title=Not reviewed::binary file"


def test_code_quality():
    rows = json.loads(code_quality(assessment()))
    assert [(row["severity"], row["location"]) for row in rows] == [
        ("critical", {"path": PATH, "lines": {"begin": 11}}),
        ("minor", {"path": PATH, "lines": {"begin": 16}}),
        ("info", {"path": "logo.png", "lines": {"begin": 1}}),
    ]
    assert len({row["fingerprint"] for row in rows}) == 3


def test_sarif_says_what_was_found_and_what_was_not_read():
    [run] = json.loads(sarif(assessment()))["runs"]
    [reworded] = json.loads(sarif(assessment(title="Other words")))["runs"]
    result = run["results"][0]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "sh%20op/a%2Cb%3A%C3%A9.py"
    assert (result["level"], place["region"]["startLine"]) == ("error", 11)
    assert result["partialFingerprints"] == reworded["results"][0]["partialFingerprints"]
    assert result["partialFingerprints"]["primaryLocationLineHash"]
    assert run["invocations"][0]["executionSuccessful"] is False


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="SARIF_SCHEMA is not set")
@pytest.mark.parametrize("made", [assessment(title=UNRULY), Assessment()])
def test_sarif_validates_against_the_published_schema(made):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_bytes())
    resolved = tuple(one.model_copy(update={"resolved": True}) for one in made.findings)
    for one in (made, made.model_copy(update={"findings": resolved})):
        jsonschema.validate(json.loads(sarif(one)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**json.loads(sarif(made)), "version": "2"}, schema)


@pytest.mark.parametrize(
    "write", [lambda made: terminal(made).plain, document, annotations, sarif, code_quality]
)
def test_model_text_issues_no_command(write):
    text = write(assessment(title=UNRULY, body=UNRULY))
    commands = [line for line in text.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == (3 if write is annotations else 0)
    assert "##[" not in text
    assert "\x1b" not in text


def on_github(text):
    """HTML is let through, as GitHub lets some through."""
    return cmarkgfm.github_flavored_markdown_to_html(text, cmarkgfm.Options.CMARK_OPT_UNSAFE)


PIECES = [
    *"`\\\n <>![]()&#*_|:-=/a", "@me", "<b>", "&#64;me", "```", "~~~", "**", "- ", "1. ", "    ",
    "https://example.org/", "www.example.org/", "`<img src=x>`", "](https://example.org)", "\n\n",
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_model_text_makes_no_html_image_mention_or_command(pieces):
    for written in (markdown("".join(pieces)), f"A {phrase(''.join(pieces))}"):
        html = on_github(written)
        allowed = {"p", "code", "pre", "br", "a", "strong", "ul", "ol", "li"}
        assert set(re.findall(r"<(\w+)", html)) <= allowed
        assert all(one.startswith("https://") for one in re.findall(r'href="(.*?)"', html))
        assert "@me" not in re.sub(r"<(code|a)\b.*?</\1>", "", html, flags=re.DOTALL)
        outside_code = re.sub(r"^(`{3,}).*?^\1$", "", written, flags=re.DOTALL | re.MULTILINE)
        assert not re.search("^/", outside_code, re.MULTILINE)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("Try:\n```python\n@cache\nf(*a_b)\n```", "<code>@cache\nf(*a_b)\n</code></pre>"),
        ("It is **lost**.", "It is <strong>lost</strong>."),
        ("See https://example.org/a_b_?c=1&d=2.", 'href="https://example.org/a_b_?c=1&amp;d=2"'),
        ("[Docs](https://example.org/a)", '<a href="https://example.org/a">Docs</a>'),
        ("https://example.org/`<img src=x>`", "</a><code>&lt;img src=x&gt;</code>"),
        ("![a](https://example.org/x.png)", '!<a href="https://example.org/x.png">'),
        (r"__init__, a*b*c, \. and x[0](y)", r"<p>__init__, a*b*c, \. and x[0](y)</p>"),
        ("Two:\n- one\n* two", "<li>one</li>\n<li>two</li>"),
        ("```suggestion\nx\n```", "<pre><code>x"),
    ],
)
def test_code_and_links_render(text, html):
    assert html in on_github(markdown(text))


def test_a_suggestion_cannot_leave_its_fence():
    finding = assessment().findings[0].model_copy(update={"suggestion": "x\n```\n@octocat"})
    fence = MarkdownIt().parse(comment(finding))[-1]
    assert (fence.info, fence.content) == ("suggestion", "x\n```\n@octocat\n")


def test_a_long_document_is_cut_with_a_mark():
    many = tuple(Omission(path=f"f{n}", why="binary") for n in range(999))
    text = document(Assessment(changed_files=999, unreviewed=many), limit=2_000)
    assert len(text) <= 2_000
    assert "999 files not fully reviewed" in text
    assert "Cut here" in text


def test_a_command_of_several_lines_can_be_copied_from_the_terminal(capsys):
    command = f"git apply <<'END'\n+\t{'long ' * 60}\n \nEND\ngo test"
    finding = assessment().findings[0].model_copy(update={"proof": Proof(command=command)})

    print_as(Assessment(changed_files=1, findings=(finding,)), "terminal")

    assert f"To reproduce:\n{command}\n" in capsys.readouterr().out
