import pytest

from tests.support.workspace import Toolbox, git, make_repository, write_files
from workers.checks.protection import Protection
from workers.checks.running import Checker
from workers.fixing.bisecting import find_culprit
from workers.fixing.culprit import taken_back
from workers.fixing.verdict import Verdict
from workers.runners.results import Check

FILLER = "".join(f"v{n}={n}\n" for n in range(10))
SOUND = f"early=1\n{FILLER}answer=42\n{FILLER}late=1\n"
BROKEN = SOUND.replace("=42", "=41").replace("early=1", "early=2").replace("late=1", "late=2")


@pytest.fixture
def history(tmp_path, home):
    """Commits each version but the last, which is left uncommitted, and looks for the culprit."""

    def find(*versions):
        project = make_repository(tmp_path / "project", {"lib.sh": SOUND})
        for number, files in enumerate(versions, 1):
            write_files(project, files)
            if number < len(versions):
                git(project, "add", "--all")
                git(project, "commit", "--message", f"Change {number}")
        before = git(project, "diff"), git(project, "status", "--short")
        check = Check(name="t", command='. ./lib.sh && [ "$answer" = 42 ]')
        with Toolbox(project, home, "shell,write") as call:
            checker = Checker(call.context)
            verdict = Verdict(results=(call.runner.run(checker.run(check)),))
            found = call.runner.run(find_culprit(checker, call.context.git, Protection(), verdict))
        assert (git(project, "diff"), git(project, "status", "--short")) == before
        return found

    return find


def test_the_hunk_is_found_among_innocent_commits_and_hunks(history):
    later = [{"lib.sh": f"new=1\n{BROKEN}", f"{n}.txt": "x"} for n in range(6)]
    found = history({"a.txt": "1"}, {"lib.sh": BROKEN, "b.txt": "1"}, *later)
    assert (found.subject, found.hunk) == ("Change 2", "-answer=42\n+answer=41")
    assert (found.path, found.line, found.last_line) == ("lib.sh", 13, 13)


def test_uncommitted_work_is_looked_at_first(history):
    found = history({"a.txt": "1"}, {"lib.sh": BROKEN})
    assert (found.origin, found.line) == ("uncommitted work", 12)


def test_a_hunk_that_only_needs_a_later_one_is_not_blamed(history):
    needs = SOUND.replace("early=1", "[ -e z.txt ] || exit 1").replace("=42", "=41")
    assert history({"lib.sh": needs, "z.txt": "x\n"}, {}).hunk == "-answer=42\n+answer=41"


def test_what_never_passed_has_no_culprit(tmp_path, home):
    project = make_repository(tmp_path / "project", {"a.txt": ""})
    with Toolbox(write_files(project, {"a.txt": "new"}), home, "shell,write") as call:
        checker = Checker(call.context)
        red = Verdict(results=(call.runner.run(checker.run(Check(name="t", command="false"))),))
        assert call.runner.run(find_culprit(checker, call.context.git, Protection(), red)) is None


def test_only_the_users_own_lines_count_as_taken_back():
    assert taken_back("a\nb", "a\nc", "a\nb") == ["c", "b"]
    assert taken_back("a\nb", "a\nb\nc", "z\nb\nc") == []
    assert taken_back("a\nb", "b\na", "a\nb") == ["b"]
    assert taken_back("a\n b", "a\nb", "a\n b") == ["b", "b"]


def test_a_test_that_passes_when_it_is_run_again_has_no_culprit(tmp_path, home):
    project = write_files(make_repository(tmp_path / "project", {"a.md": "Helo"}), {"a.md": "Hi"})
    check = Check(name="t", command="[ -e ran ] || { touch ran; false; }")
    with Toolbox(project, home, "shell,write") as call:
        checker = Checker(call.context)
        red = Verdict(results=(call.runner.run(checker.run(check)),))
        assert call.runner.run(find_culprit(checker, call.context.git, Protection(), red)) is None
