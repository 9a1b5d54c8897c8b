import difflib
import re

import pytest

from workers.diffs.model import FileDiff
from workers.diffs.parsing import parse_diff
from workers.review.static.comparison import Comparison, Edit
from workers.review.static.examining import examine


def edit_of(path, before, after):
    sides = [re.findall(r".*\n", text or "") for text in (before, after)]
    patch = "".join(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}"))
    status = "added" if before is None else "deleted" if after is None else "modified"
    hunks = parse_diff(patch)[0].hunks if patch else []
    return Edit(FileDiff(path, path, status, hunks=hunks), before, after)


@pytest.fixture
def examined():
    def examined(files, changes):
        """A change is a file's new text, a pair for `str.replace`, or None to delete it."""
        texts = {
            path: files[path].replace(*new) if isinstance(new, tuple) else new
            for path, new in changes.items()
        }
        assert all(files.get(path) != text for path, text in texts.items())
        edits = [edit_of(path, files.get(path), text) for path, text in texts.items()]
        data = {path: text.encode() for path, text in files.items() if text is not None}
        return examine(Comparison(edits, lambda: files, lambda paths: data.items()))

    return examined


@pytest.fixture
def found(examined):
    def found(files, changes):
        return [f"{o.path}:{o.line} {o.title}" for o in examined(files, changes).observations]

    return found
