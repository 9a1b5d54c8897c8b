import pytest

from orchestrator.jobs.review.anchoring import Anchors
from orchestrator.jobs.review.memory import Grounds
from orchestrator.jobs.review.questions import questions
from orchestrator.jobs.review.reuse import Pushed, _File
from tests.support.briefs import briefs
from tests.support.workspace import git, make_repository, write_files
from workers.diffs.parsing import parse_diff
from workers.protocol.profile import ModelProfile
from workers.review.evidence import DIFFERS, Observation, Proof
from workers.text.wording import as_code

PRICES = '''\
from rates import rate_for

LIMIT = 100


def net(amount):
    """Less tax."""
    share = rate_for(amount)
    return amount / (1 + share)


def unrelated():
    return 0
'''
PROJECT = {
    "prices.py": PRICES,
    "rates.py": "def rate_for(amount):\n    return 0.2\n\n\ndef unused():\n    return 1\n",
    "till.py": "from prices import net\n\n\ndef ring(amount):\n    return round(net(amount))\n",
    "legacy.rb": "def old_way\n  :hidden_text\nend\n",
    "job.rb": "def perform\n  old_way\nend\n",
    ".env": "net=hunter2\n",
}
CHANGED = PRICES.replace("amount / (1 + share)", "None if amount > LIMIT else amount / (1 + share)")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = make_repository(tmp_path_factory.mktemp("project"), PROJECT)
    git(write_files(folder, {"prices.py": CHANGED}), "rm", "legacy.rb")
    git(folder, "commit", "--all", "--message=Cap the price\n\nLarge amounts are refused.")
    return folder


@pytest.mark.parametrize("head", ["HEAD", None])
def test_a_brief_has_the_change_and_what_is_tied_to_it(project, head):
    [(_, [routine])] = briefs(project, ModelProfile(), base="HEAD~", head=head)
    for wanted in (
        "> Commit: Cap the price\n> \n> Large amounts are refused.",
        "legacy.rb (deleted) +0 -3\nprices.py +1 -1: net\n",
        "high is a wrong result",
        "Near: till.py (uses net)\n4  def ring(amount):\n5      return round(net(amount))\n",
        "Near: rates.py (defines rate_for)\n1  def rate_for(amount):\n2      return 0.2",
        "3  LIMIT = 100",
        "Near: job.rb (still has old_way, which the change removes)",
    ):
        assert wanted in routine.task
    assert not any(word in routine.task for word in ("hidden_text", "unused", "hunter2"))
    shown = parse_diff("".join(routine.patches.values()))
    real = parse_diff(git(project, "diff", "HEAD~") + "\n")
    assert [one.hunks for one in shown] == [one.hunks for one in real]


def test_a_small_model_is_asked_one_thing_at_a_time(project):
    [(_, routines)] = briefs(project, ModelProfile(window=4_096, guided=True), base="HEAD~")
    assert "Near:" not in routines[0].task
    assert [one.task.rpartition("Question: ")[2] for one in routines[1:]] == [
        "The change removes old_way. Is line 2 of job.rb still correct?",
        "The change alters net. Is line 5 of till.py still correct?",
    ]
    assert routines[2].shown[0].changed == ((5, "    return round(net(amount))"),)


def test_a_choice_between_versions_has_the_whole_call_and_where_the_results_part(project):
    [(part, _)] = briefs(project, ModelProfile(guided=True), base="HEAD~")
    call, start = as_code(f"net(amount=<`{'a' * 300}\n  b>)"), f"returns `{'x' * 300}"
    proof = Proof(base_output=f"{start}1`", head_output=f"{start}2`")
    said = {"title": f"net {DIFFERS}", "body": f"{call}\n\nMore.", "evidence": "executed"}
    seen = Observation(path="prices.py", line=9, severity="low", proof=proof, **said)
    anchors = Anchors([one.file for one in part], lambda _: None)

    [choice] = questions(part, [], [anchors.place(seen)], 4_000)

    assert choice.claim.body.startswith(f"`` net(amount=<`{'a' * 300} b>) ``\n\n")
    assert (choice.old[-2:], choice.new[-2:]) == ("1`", "2`")


@pytest.mark.parametrize(
    ("path", "text", "holds"),
    [
        ("till.py", "net(1)\n", False),
        ("rates.py", "def rate_for(amount):\n    return 0\n", False),
        ("setup.py", "import prices\n", False),
        ("old.rb", "old_way\n", False),
        ("opened.txt", "", False),
        ("notes.txt", "A Needle.\n", False),
        ("notes.txt", "An amount.\n", True),
        ("other.py", "def unrelated(amount):\n    return amount\n", True),
    ],
)
def test_a_result_holds_until_something_tied_to_it_is_pushed(project, path, text, holds):
    [(part, _)] = briefs(project, ModelProfile(), base="HEAD~", head="HEAD")
    grounds = Grounds(excerpts=(), read=("opened.txt",), sought=("needle",))
    pushed = Pushed([_File(path, [text])], lambda name: CHANGED * (name == "prices.py"))
    assert pushed.spares(grounds, part, []) == holds
