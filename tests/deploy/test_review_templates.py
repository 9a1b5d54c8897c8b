import os
import re
import shutil
import subprocess

import pytest
import yaml

from orchestrator.config.settings import Settings
from tests.support.workspace import PROJECT, git, make_repository, write_files

TEMPLATES = PROJECT / "deploy/review"


def stand_in(folder):
    """A `ganger` that logs its arguments and exits with $EXIT."""
    script = '#!/bin/sh\necho "$@" >> "$0.log"\nexit "${EXIT:-0}"\n'
    write_files(folder, {"ganger": script, "ganger.log": ""})
    (folder / "ganger").chmod(0o755)
    return folder / "ganger.log"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_and_its_use_of_the_action_pass_actionlint(tmp_path):
    sample = (TEMPLATES / "workflow.yml").read_text()
    action = (TEMPLATES / "action/action.yml").read_text()
    files = {
        ".github/workflows/sample.yml": sample,
        # actionlint checks the inputs of local actions only.
        ".github/workflows/local.yml": sample.replace("OWNER/ganger/deploy/review", ".").replace(
            "action@main", "action"
        ),
        "action/action.yml": action,
    }
    done = subprocess.run(["actionlint"], cwd=make_repository(tmp_path, files), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_the_action_passes_inputs_as_variables_and_keeps_the_exit_code(tmp_path):
    steps = yaml.safe_load((TEMPLATES / "action/action.yml").read_text())["runs"]["steps"]
    assert all("${{" not in step.get("run", "") for step in steps)
    log = stand_in(tmp_path / "ganger/bin")
    variables = {"RUNNER_TEMP": str(tmp_path), "POST": "true", "CONFIRM": "false", "EXIT": "3"}
    done = subprocess.run(["bash", "-ec", steps[-1]["run"]], env=os.environ | variables)
    assert (done.returncode, log.read_text()) == (3, "review --format github --post\n")


def test_each_input_of_the_action_reaches_ganger(tmp_path):
    action = yaml.safe_load((TEMPLATES / "action/action.yml").read_text())
    step = action["runs"]["steps"][-1]
    assert all(f"inputs.{name} " in str(step["env"]) for name in action["inputs"])
    named = {
        one.removeprefix("GANGER_").partition("__")[0].lower()
        for one in step["env"]
        if "GANGER_" in one
    }
    assert named <= Settings.model_fields.keys()
    log = stand_in(tmp_path / "ganger/bin")
    (log.parent / "ganger").write_text(
        '#!/bin/sh\nprintf "%s\\n" "$LD_LIBRARY_PATH" "$@" > "$0.log"'
    )
    variables = {"RUNNER_TEMP": str(tmp_path), "PYTHON": "/tool/x64/bin/python", "PROVE": "true"}
    variables |= {"GANGER_MODEL": "none", "CHECKS": "make test\n$(lint) *\n", "LD_LIBRARY_PATH": ""}
    subprocess.run(["bash", "-ec", step["run"]], env=os.environ | variables, check=True)
    assert log.read_text().splitlines() == [
        *("/tool/x64/lib", "review", "--format", "github", "--prove", "--no-model"),
        *("--check=make test", "--check=$(lint) *"),
    ]


@pytest.mark.parametrize("name", ["action/action.yml", "gitlab-ci.yml", "../Dockerfile"])
def test_the_hosted_models_clients_are_installed(name):
    assert re.search(r"openai[, ]anthropic", (TEMPLATES / name).read_text())


def test_the_workflow_answers_a_merge_queue_and_waits_for_a_draft():
    workflow = yaml.safe_load((TEMPLATES / "workflow.yml").read_text())
    # YAML reads `on` as true.
    assert "merge_group" in workflow[True]
    assert "ready_for_review" in workflow[True]["pull_request"]["types"]
    assert "!github.event.pull_request.draft" in workflow["jobs"]["review"]["if"]


def test_gitlab_gets_a_report_of_the_target_branch(tmp_path):
    job = yaml.safe_load((TEMPLATES / "gitlab-ci.yml").read_text())["ganger-review-baseline"]
    subprocess.run(["sh", "-ec", *job["script"]], cwd=tmp_path, check=True)
    assert (tmp_path / job["artifacts"]["reports"]["codequality"]).read_text() == "[]\n"
    assert job["rules"][0] == {"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"}


@pytest.mark.parametrize("catching_up", ["rebase", "merge"])
def test_the_hook_leaves_out_upstreams_commits(shop, tmp_path, monkeypatch, catching_up):
    for name in ("origin", "upstream"):
        git(tmp_path, "clone", "--bare", shop, name)
        git(shop, "remote", "add", "--fetch", name, tmp_path / name)
    for start, name, target in (("main", "theirs", "upstream"), ("main", "ours", "origin")):
        git(shop, "switch", "--create", name, start)
        git(write_files(shop, {name: "x\n"}), "add", name)
        git(shop, "commit", f"--message={name}")
        git(shop, "push", target, name)
    git(shop, catching_up, "upstream/theirs")
    shutil.copy(TEMPLATES / "pre-push", shop / ".git/hooks")
    log = stand_in(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{log.parent}:{os.environ['PATH']}")
    git(shop, "push", "--force", "origin", "ours")
    _, _, base, _, head = log.read_text().split()
    assert git(shop, "diff", "--name-only", f"{base}...{head}") == "ours"


def test_the_gitlab_job_uploads_the_report_that_it_writes():
    job = yaml.safe_load((TEMPLATES / "gitlab-ci.yml").read_text())["ganger-review"]
    report = job["artifacts"]["reports"]["codequality"]
    assert job["script"][-1].endswith(f"--format gitlab --output {report}")


def test_the_hook_reviews_what_is_pushed_and_can_stop_it(shop, tmp_path, monkeypatch):
    git(tmp_path, "clone", "--bare", shop, "remote.git")
    git(shop, "remote", "add", "--fetch", "origin", tmp_path / "remote.git")
    shutil.copy(TEMPLATES / "pre-push", shop / ".git/hooks")
    log = stand_in(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{log.parent}:{os.environ['PATH']}")
    git(shop, "commit", "--allow-empty", "--message=More")
    git(shop, "push", "origin", "HEAD:refs/heads/topic")
    git(shop, "push", "origin", ":topic")
    base, head = git(shop, "rev-parse", "HEAD~", "HEAD").split()
    assert log.read_text() == f"review --base {base} --head {head}\n"
    monkeypatch.setenv("EXIT", "1")
    with pytest.raises(subprocess.CalledProcessError):
        git(shop, "push", "origin", "main")
    assert git(tmp_path / "remote.git", "rev-parse", "main") == base
