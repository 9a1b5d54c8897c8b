"""A change to a file that may hold secrets can be shown if its own lines certainly hold none."""

import re
from dataclasses import replace
from itertools import groupby

from workers.diffs.model import FileDiff

_MOSTLY_SETTINGS = (".npmrc", ".pypirc")
_SWITCH = re.compile(r"(export )?[\w.-]+ *= *(true|false)|", re.IGNORECASE)
# A path with a long part could hold a registry's key.
_ADDRESS = r"https?://[\w.-]+(:\d+)?(/[a-z_.-]{0,15}\d?)*"
_SETTING = re.compile(
    rf"\[[\w.-]+\]|[\w@/:.-]+(\[\])? *= *\$\{{\w+\??\}}"
    r"|(?![^=]*(auth|token|pass|secret|key|cert|otp))[\w@:.-]+(\[\])? *= *"
    rf"({_ADDRESS}|[\"']?[a-z@*/_.^~-]{{0,24}}[\"']?|\d[\d.]{{0,8}})",
    re.IGNORECASE,
)


def without_context(file: FileDiff) -> FileDiff | None:
    """The changed lines alone, if each is a plain setting."""
    kinds = [_SWITCH, _SETTING] if file.path.endswith(_MOSTLY_SETTINGS) else [_SWITCH]
    runs = [
        list(run)
        for hunk in file.hunks
        for changed, run in groupby(hunk, lambda line: line.sign != " ")
        if changed
    ]
    texts = (line.text.strip() for run in runs for line in run)
    plain = all(len(text) < 200 and any(one.fullmatch(text) for one in kinds) for text in texts)
    return replace(file, hunks=runs) if plain and file.path == file.old_path else None
