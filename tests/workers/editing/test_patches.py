import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.workspace import Toolbox, git, write_files

_LINES = st.lists(
    st.sampled_from(
        ["a", "b", "c", "", "\tx", "-- a/f", "++ b/f", "@@ -1 +1 @@", "é", "\\ x", "- "]
    ),
    max_size=25,
)


def files_in(root):
    found = (path for path in root.rglob("*") if path.is_file())
    return {str(one.relative_to(root)): (one.read_bytes(), one.stat().st_mode) for one in found}


@st.composite
def versions(draw):
    """A file before and after some changes. None is no file."""
    newline, old = draw(st.sampled_from(["\n", "\r\n"])), draw(_LINES)
    new = list(old)
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(new)))
        new[at : at + draw(st.integers(0, 2))] = draw(_LINES)[:2]
    ends = st.sampled_from([newline] * 4 + ["", "", None])
    return [end if (end := draw(ends)) is None else newline.join(one) + end for one in (old, new)]


@settings(max_examples=100)
@given(
    st.dictionaries(st.sampled_from(["f", "d/é x", 'q"\t']), versions(), min_size=1),
    st.sampled_from([0, 1, 3]),
    st.integers(0, 3),
)
def test_apply_patch_agrees_with_git_apply(tmp_path_factory, files, context, drift):
    top = tmp_path_factory.mktemp("patch")
    for side, name in enumerate("ab"):
        present = {path: pair[side] for path, pair in files.items() if pair[side] is not None}
        write_files(top / name, present)
    diff = ["git", "diff", "--no-index", "--no-prefix", "--no-renames", f"-U{context}", "a", "b"]
    patch = subprocess.run(diff, cwd=top, capture_output=True).stdout
    if context and drift:
        for path in (path for path in (top / "a").rglob("*") if path.is_file()):
            newline = b"\r\n" if b"\r" in path.read_bytes() else b"\n"
            path.write_bytes((b"drift" + newline) * drift + path.read_bytes())
    shutil.copytree(top / "a", top / "ours")
    before = files_in(top / "a")
    apply = ["git", "apply", "--whitespace=nowarn", *["--unidiff-zero"] * (not context)]
    theirs = subprocess.run(apply, cwd=top / "a", input=patch, capture_output=True)
    with Toolbox(top / "ours", top / "home", "write,delete") as call:
        ours = call("apply_patch", patch=patch.decode())
    if theirs.returncode == 0:
        assert ours.ok, ours.text
        assert files_in(top / "ours") == files_in(top / ("a" if context else "b"))
    elif not ours.ok:
        assert files_in(top / "ours") == before
    else:
        assert drift  # Git, unlike ganger, pins a hunk on line 1 to the top of the file.


@pytest.mark.parametrize(
    "patch",
    [
        "--- a/f\n+++ b/f\n@@ -40,3 +40,3 @@\n one\n\n-two\n+2\n",
        "```diff\n--- f\n+++ f\n@@ -1,1 +1,1 @@\n one\n \n-two\n+2\n```",
        "--- f.orig\t2020-01-01\n+++ f\t2020-01-02\n@@\n-two\n+2\n\n",
        "--- a/f\r\n+++ b/f\r\n@@ -3,9 +3,9 @@\r\n-two\r\n+2\r\n",
        "--- a/f\n+++ b/f\n@@ -3 +3 @@\n-two\r\n+2\r\n",
        "*** Begin Patch\n*** Update File: f\n@@ one\n-two\n+2\n*** End Patch\n",
    ],
)
def test_patches_as_models_write_them(tmp_path, call, patch):
    write_files(tmp_path, {"f": "one\n\ntwo\nthree\n"})
    assert call("apply_patch", patch=patch).ok
    assert (tmp_path / "f").read_bytes() == b"one\n\n2\nthree\n"


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ("--- a/g\n+++ b/g\n@@ -1,2 +1,2 @@\n wrong\n-x\n+y\n", "does not match"),
        ("--- a/g\n+++ b/g\n@@\n-x\n+y\n", "fits 2 places"),
        ("--- a/g\n+++ b/g\n@@\n-x\nunmarked\n+y\n", "has no mark"),
        ("--- a/g\n+++ b/g\n@@ -1 +1 @@\n-x\n+y\nunmarked\n+y\n", "outside any hunk"),
        ("--- a/g\n+++ b/g\n@@ -1 +1,2 @@\n-x\n+y\nunmarked\n", "has no mark"),
        ("--- a/g\n+++ b/g\n@@ -1,2 +1 @@\n x\n-x\n@@ -1,0 +2 @@\n+y\n", "overlap"),
        ("--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+y\n", "already exists"),
        ("--- /dev/null\n+++ b/.git/config\n@@ -0,0 +1 @@\n+y\n", "inside .git"),
        ("--- a/g\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-x\n-x\n", "'delete' capability"),
        ("diff --git a/l b/l\nnew file mode 120000\n", "symbolic link"),
    ],
)
def test_one_bad_file_stops_the_whole_patch(tmp_path, home, second, reason):
    before = files_in(write_files(tmp_path, {"f": "1\n", "g": "x\nx\n"}))
    with Toolbox(tmp_path, home, "write") as call:
        result = call("apply_patch", patch="--- a/f\n+++ b/f\n@@ -1 +1 @@\n-1\n+2\n" + second)
    assert not result.ok and reason in result.text
    assert files_in(tmp_path) == before


def test_renames_and_modes(tmp_path, call):
    text = "".join(f"line {number}\n" for number in range(20))
    git(write_files(tmp_path, {"old name": text, "run": "x\n"}), "init", "--quiet")
    git(tmp_path, "add", "--all")
    git(tmp_path, "commit", "--message=Start")
    (tmp_path / "old name").rename(tmp_path / "new name").write_text(text + "more\n")
    (tmp_path / "run").chmod(0o755)
    git(tmp_path, "add", "--all")
    patch, wanted = git(tmp_path, "diff", "--cached", "-M"), git(tmp_path, "write-tree")
    git(tmp_path, "reset", "--hard")
    assert call("apply_patch", patch=patch).ok
    git(tmp_path, "add", "--all")
    assert git(tmp_path, "write-tree") == wanted


def test_a_hunk_goes_to_its_line_though_the_same_text_ends_the_file(tmp_path, call):
    write_files(tmp_path, {"f": "if x:\n  no\nif x:\n  no\n"})
    assert call("apply_patch", patch="--- f\n+++ f\n@@ -1,2 +1,2 @@\n if x:\n-  no\n+  yes\n").ok
    assert (tmp_path / "f").read_text() == "if x:\n  yes\nif x:\n  no\n"


def test_a_patch_moves_a_file_with_its_mode_and_never_through_a_link(tmp_path, call):
    (write_files(tmp_path, {"f": "x\n"}) / "link").symlink_to("f")
    (tmp_path / "f").chmod(0o600)
    for patch in ("*** Delete File: link", "*** Update File: link\n*** Move to: g"):
        assert "symbolic link" in call("apply_patch", patch=patch).text
    assert call("apply_patch", patch="*** Update File: f\n*** Move to: g\n-x\n+y").ok
    assert files_in(tmp_path) == {"g": (b"y\n", 0o100600)}
