import os

import pytest

from tests.support.workspace import Toolbox, write_files

PATCH = "--- a/a\n+++ b/a\n@@ -1,3 +1,4 @@\n café\n-\told\n+\tnew\n+\tné\n end\n"
EDITS = [
    ("edit_file", {"path": "a", "find": "é\n\told", "replace": "é\n\tnew\n\tné"}),
    ("edit_file", {"path": "a", "find": "    old", "replace": "    new\n    né"}),
    ("multi_edit", {"path": "a", "edits": [{"find": "old", "replace": "new\n\tné"}]}),
    ("replace_lines", {"path": "a", "start": 2, "end": 3, "content": "\tnew\n\tné\nend\n"}),
    ("write_file", {"path": "a", "content": "café\n\tnew\n\tné\nend"}),
    ("apply_patch", {"patch": PATCH}),
]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "latin-1", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_form_of_a_file_survives_every_kind_of_edit(tmp_path, call, codec, newline):
    def saved(text):
        return text.replace("\n", newline).encode(codec)

    file = write_files(tmp_path, {"a": saved("café\n\told\nend")}) / "a"
    file.chmod(0o750)
    for name, arguments in EDITS:
        assert call(name, **arguments).ok
        assert file.read_bytes() == saved("café\n\tnew\n\tné\nend"), name
        call("undo_last_edit")
    call("insert_lines", path="a", after=3, content="more")
    call("append_file", path="a", content="!")
    call("append_file", path="a", content="last\n")
    call("replace_lines", path="a", start=1, end=1)
    assert file.read_bytes() == saved("\told\nend\nmore!\nlast\n")
    assert file.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    ("text", "find", "replace", "expected"),
    [
        ("a\r\nb\nc\r\nd\n", "c", "C", "a\r\nb\nC\r\nd\n"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\nb\nc\n", "2: b\n3: c", "2: B\n3: C", "a\nB\nC\n"),
        ("a\n  b\n", "2:   b", "  B", "a\n  B\n"),
        ("{\nold\n}\n", "2: old", "7: 'seven'", "{\n7: 'seven'\n}\n"),
        ("1: x\nx\n", "1: x", "1: y", "1: y\nx\n"),
        ("    if a:\n        b\n", "if a:\n    b", "if a:\n    if c:\n        b", None),
        ("\tif a {\n\t\tb\n", "if a {\n    b", "if a {\n        c", "\tif a {\n\t\t\tc\n"),
        ("a  \nb\nc\n", "a\nb\n", "", "c\n"),
        ("a\r\nb\r\nc\r\nd\ne\n", "d\ne", "D\nE", "a\r\nb\r\nc\r\nD\nE\n"),
        ("a\nb\n", "2: b", "2: ", "a\n\n"),
        ("  a\n  b\n\nc\n", "a\nb\n\n", "a\nB\n\n", "  a\n  B\n\nc\n"),
    ],
)
def test_slips_are_forgiven(tmp_path, call, text, find, replace, expected):
    write_files(tmp_path, {"a": text})
    assert call("edit_file", path="a", find=find, replace=replace).ok
    expected = expected or "    if a:\n        if c:\n            b\n"
    assert (tmp_path / "a").read_bytes() == expected.encode()


@pytest.mark.parametrize(
    ("text", "find", "reason"),
    [
        (b"x = 1\ny\nx = 1\n", "x = 1", "pick one:\n1: x = 1\n3: x = 1"),
        (b"aaa", "aa", "2 places"),
        (b"  x\ny\n\tx\n", "    x", "2 places"),
        (b"x\nx\n", "1: x", "2 places"),
        (b"if a:\n    b\nc\n", "if a:\nb\nc", "No match"),
        (b"one\ntotal = price\n", "total = prize", "closest text is:\n2: total = price"),
        (b"x", "", "empty"),
        (b"x\0", "x", "binary"),
        (b"caf\xe9 x", "x", "cannot hold"),
        (b'{\n 410: "Gone",\n}\n', '404: "Gone",', "No match"),
    ],
)
def test_an_unclear_edit_changes_nothing(tmp_path, call, text, find, reason):
    write_files(tmp_path, {"a": text})
    result = call("edit_file", path="a", find=find, replace="→")
    assert not result.ok and reason in result.text
    assert (tmp_path / "a").read_bytes() == text


@pytest.mark.parametrize(
    ("saved", "name", "arguments", "expected"),
    [
        (b"1\r2\r", "insert_lines", {"after": 0, "content": "0"}, b"0\n1\r2\r"),
        (b"1\r\n2\n3\r\n", "write_file", {"content": "0\n1\n2\n"}, b"0\r\n1\r\n2\n"),
        (b"1\r\r\n2\r\r\n", "write_file", {"content": "1\n2\n"}, b"1\r\r\n2\r\r\n"),
        (b"\xef\xbb\xbf1", "write_file", {"content": "\ufeff2"}, b"\xef\xbb\xbf2"),
        (b"# coding: latin-1\n", "append_file", {"content": "é"}, b"# coding: latin-1\n\xe9"),
        (
            b"<?xml version='1.0' encoding='ISO-8859-1'?>",
            "append_file",
            {"content": "é"},
            b"<?xml version='1.0' encoding='ISO-8859-1'?>\xe9",
        ),
    ],
)
def test_odd_forms_survive(tmp_path, call, saved, name, arguments, expected):
    write_files(tmp_path, {"a": saved})
    assert call(name, path="a", **arguments).ok
    assert (tmp_path / "a").read_bytes() == expected


@pytest.mark.parametrize(
    "comment", ["привет".encode("cp1251"), "表示する".encode("sjis"), "café".encode() + b" \x92"]
)
def test_only_the_ascii_of_an_unknown_encoding_can_change(tmp_path, call, comment):
    write_files(tmp_path, {"a": comment + b"\nx\n"})
    assert "only its ASCII" in call("edit_file", path="a", find="x", replace="é").text
    assert not call("edit_file", path="a", find="\\", replace="/").ok  # Half of 表.
    assert call("edit_file", path="a", find="x", replace="y").ok
    assert (tmp_path / "a").read_bytes() == comment + b"\ny\n"


def test_attributes_survive_an_edit_and_a_move(tmp_path, call):
    file = write_files(tmp_path, {"d/a": "1"}) / "d/a"
    try:
        os.setxattr(file, "user.mark", b"kept")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")
    call("write_file", path="d/a", content="2")
    written = file.stat().st_mtime_ns
    call("move_file", source="d", destination="e")
    assert os.getxattr(tmp_path / "e/a", "user.mark") == b"kept"
    assert (tmp_path / "e/a").stat().st_mtime_ns == written


def test_batches_are_all_or_nothing(tmp_path, call):
    write_files(tmp_path, {"a": "1", "b": "2"})
    edits = [{"path": "a", "find": "1", "replace": "x"}, {"path": "b", "find": "3"}]
    assert "Edit 2" in call("multi_edit", edits=edits).text
    assert not call("multi_edit", edits=[{"path": "a", "find": "1", "with": "x"}]).ok
    files = [{"path": "a", "content": "x"}, {"path": "b/c", "content": ""}]
    assert not call("write_file", files=files).ok
    assert not call("write_file", path="a").ok
    assert "+x" in call("preview_edit", path="a", find="1", replace="x").text
    assert (tmp_path / "a").read_text() == "1"
    files[1]["path"] = "new/deep/c"
    assert call("write_file", files=files).data["changed"] == ["a", "new/deep/c"]


def test_a_file_that_changed_since_it_was_read_is_refused(tmp_path, call):
    write_files(tmp_path, {"a": "café\n\told\nend"})
    call("read_file", path="a")
    write_files(tmp_path, {"a": "café\n\told\nend\nthe user's line\n"})
    for name, arguments in [*EDITS, ("delete_path", {"path": "a"})]:
        assert "has changed since you read it" in call(name, **arguments).text
    call("read_file", path="a")
    (tmp_path / "a").touch()
    assert call("edit_file", path="a", find="old", replace="x\ny").text == (
        "Modified a, lines 2-3 (+1 line)."
    )
    assert call("edit_file", path="a", find="x").ok


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "\nx = [1]\n"),
        ("a.json", '{\n"x": [1]}'),
        ("a.toml", "\nx = [1]"),
        ("a.ts", "\nlet x = [1];\n"),
        ("a.rs", "\nfn x() { [1]; }\n"),
    ],
)
def test_a_new_syntax_error_is_reported_at_once(tmp_path, call, name, text):
    assert call("write_file", path=name, content=text).data["syntax_errors"] == []
    broken = call("edit_file", path=name, find="1]", replace="1")
    assert broken.text.startswith(f"Syntax error at {name}:2: ")
    assert call("edit_file", path=name, find="1", replace="2").data["syntax_errors"] == []


def test_moving_copying_and_deleting(tmp_path, call):
    write_files(tmp_path, {"src/a.py": "a", "src/b.txt": "b", "keys/.env": "", "x/.git/HEAD": ""})
    (tmp_path / "link").symlink_to("src")
    assert call("copy_file", source="src", destination="lib").ok
    assert "already exists" in call("move_file", source="src/a.py", destination="lib").text
    assert call("move_file", source="src/a.py", destination="new/").ok
    assert call("delete_path", path="link").ok
    for path in (".", "keys", "x"):
        assert not call("delete_path", path=path).ok
        assert not call("move_file", source=path, destination="elsewhere").ok
    assert call("delete_files_by_pattern", pattern="*.txt").text.endswith("lib/b.txt\nsrc/b.txt")
    assert (tmp_path / "src/b.txt").exists()
    assert call("delete_files_by_pattern", pattern="*.txt", confirm=True).ok
    assert call("changed_files").text.split("\n") == [
        "added lib/a.py",
        "deleted link",
        "added new/a.py",
        "deleted src/a.py",
        "deleted src/b.txt",
    ]


def test_notes_outlast_the_run(tmp_path, home, call):
    assert call("recall").text == "No notes yet."
    for note in ("Use\ntabs.", "Use tabs.", "Run make."):
        assert call("remember", note=note).ok
    with Toolbox(tmp_path, home, run="later") as later:
        assert later("recall").text == "- Use tabs.\n- Run make."
