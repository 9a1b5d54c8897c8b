import os
import shutil
import socket
import subprocess
import sys

import pytest

from policies.options.tools import ToolOptions
from tests.support.agents import SANDBOXES, running, unique_sleep
from tests.support.command_line import wait_until
from tests.support.workspace import git, make_repository, write_files
from workers.sandbox.backends.landlock import Landlock
from workers.sandbox.backends.seatbelt import Seatbelt
from workers.sandbox.choice import choose_backend
from workers.sandbox.layout import plan_layout
from workers.sandbox.sandbox import Sandbox
from workers.sandbox.scratch import Scratch

PYTHON = f"{os.path.realpath(sys.executable)} -IS"
SERVER = (
    f"{PYTHON} -c \"import socket; s = socket.create_server(('127.0.0.1', 0)); "
    "print(s.getsockname()[1]); import sys; sys.stdout.flush(); "
    "[s.accept()[0].sendall(b'hello') for _ in range(9)]\""
)


def run(call, command, **arguments):
    return call("run_command", command=command, **arguments)


def connecting(family, address):
    code = f"import socket; socket.socket(socket.{family}).connect({address!r})"
    return f'{PYTHON} -c "{code}"'


def test_write_reaches_the_tree_and_temp_but_not_the_rest(toolbox, shell, site, project):
    call = toolbox(shell=shell)
    assert run(call, "echo b > src/b.py && mv src/b.py src/c.py && echo t > $TMPDIR/t").ok
    assert run(call, "mkdir -p $XDG_CACHE_HOME/tool $npm_config_cache").ok
    assert (project / "src/c.py").read_text() == "b\n"
    assert (call.context.service(Sandbox).temp / "t").read_text() == "t\n"
    for path in ("user/new", "state/new", "temp/new", "new"):
        assert not run(call, f"touch {site / path}").ok
        assert not (site / path).exists()


def test_what_makes_git_run_programs_cannot_be_altered(toolbox, shell, project):
    make_repository(project / "libs/inner", {"b": ""})
    write_files(project, {".husky/pre-commit": "true"})
    git(project, "config", "core.hooksPath", ".husky")
    call = toolbox(shell=shell)
    for command in (
        "echo x > .git/hooks/pre-commit",
        "git config alias.x y",
        "mv .git .old",
        "echo x > .husky/pre-commit",
        "echo x >> libs/inner/.git/config",
        "mv libs/inner libs/old",
    ):
        assert not run(call, command).ok, command
    assert run(call, "git log --oneline && git status && echo x > libs/inner/b").ok


def test_new_entries_beside_git_work_or_are_explained(toolbox, shell):
    result = run(toolbox(shell=shell), "touch top.txt")
    assert result.ok if shell["sandbox"] == "bubblewrap" else "write_file first" in result.text


def test_a_plain_folder_and_a_linked_worktree_work(toolbox, shell, site, project):
    shell = shell | {"readable": []}
    plain = write_files(site / "a plain földer", {"a": ""})
    assert run(toolbox(shell=shell, tree=plain), "mkdir new && touch new/b").ok
    git(project, "worktree", "add", site / "linked")
    assert "Start" in run(toolbox(shell=shell, tree=site / "linked"), "git log").text


def test_secret_files_need_their_grant_unless_they_are_committed(toolbox, shell, project):
    write_files(project, {"tests/fixture.pem": "public"})
    git(project, "add", "tests")
    write_files(project, {".env": "hunter2", "deploy/id_rsa": "hunter2", ".env.example": "blank"})
    command = (
        "cat .env deploy/id_rsa .env.example tests/fixture.pem; cp .env $TMPDIR; cat $TMPDIR/.e*"
    )
    hidden = run(toolbox(shell=shell), command).text
    assert "hunter2" not in hidden
    assert "blankpublic" in hidden
    assert "hunter2hunter2" in run(toolbox("shell,secrets", shell), command).text


def test_config_can_hide_and_open_paths(toolbox, shell, site, project):
    write_files(site, {"user/diary": "dear", "out/old": "", "project/src/plan": "dear"})
    table = shell | {"hidden": ["~/diary", "src/plan"], "writable": [str(site / "out")]}
    call = toolbox(shell=table)
    assert "dear" not in run(call, "cat ~/diary src/plan").text
    assert run(call, f"touch {site}/out/new").ok


def test_ray_is_out_of_reach_even_when_it_starts_later(toolbox, shell, site):
    call = toolbox("shell,network", shell)
    assert run(call, "true").ok
    for parent in ("temp", "state"):
        folder = write_files(site / parent / "ganger-ray-x", {"token": "hunter2"})
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(folder / "raylet"))
            listener.listen()
            assert not run(call, connecting("AF_UNIX", str(folder / "raylet"))).ok
        assert not run(call, f"cat {folder}/token").ok


def test_the_network_needs_its_grant(toolbox, shell):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = connecting("AF_INET", server.getsockname())
        assert not run(toolbox("shell", shell), command).ok
        granted = toolbox("shell,network", shell)
        assert run(granted, command).ok
        snippet = f"import socket; socket.create_connection({server.getsockname()})"
        assert not granted("run_python", code=snippet).ok


@pytest.mark.parametrize("allow", ["shell", "shell,network"])
def test_an_agent_reaches_its_own_server_and_connects_to_no_other(toolbox, shell, allow):
    call = toolbox(allow, shell)
    if shell["sandbox"] == "landlock" and allow == "shell":
        assert "--allow network" in run(call, SERVER).text
        return
    started = call("start_process", name="server", command=SERVER)
    started = (
        started if started.data["output"] else call("read_process_output", name="server", wait=30)
    )
    port, box = int(started.data["output"]), call.context.service(Sandbox)

    async def greeting(port):
        reader, writer = await box.connect(port)
        try:
            return await reader.read()
        finally:
            writer.close()

    assert call.runner.run(greeting(port)) == b"hello"
    assert run(call, connecting("AF_INET", ("127.0.0.1", port))).ok
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(ConnectionRefusedError):
        call.runner.run(greeting(other.getsockname()[1]))


def test_commands_can_use_locks_pools_and_their_own_unix_sockets(toolbox, shell):
    call = toolbox(shell=shell)
    code = "import asyncio, multiprocessing as m; m.Lock(); m.Pipe(); asyncio.run(asyncio.sleep(0))"
    assert run(call, f"{PYTHON} -c '{code}'").ok
    managed = run(call, f"{PYTHON} -c 'import multiprocessing as m; m.Manager().list()'")
    assert managed.ok == (not any("even their own" in gap for gap in gaps(shell)))


def overlays_work(folder):
    overlay = ["--overlay-src", folder, "--tmp-overlay", folder]
    command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", *overlay, "true"]
    return subprocess.run(command, capture_output=True).returncode == 0


def gaps(shell):
    return choose_backend(ToolOptions(shell=shell)).gaps()


def test_another_process_keeps_its_environment_to_itself(toolbox, shell):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"OURS": "hunter2"}) as other:
        result = run(toolbox(shell=shell), f"cat /proc/{other.pid}/environ")
    assert not result.ok
    assert "hunter2" not in result.text


def test_a_command_can_signal_its_children_but_not_its_owner(toolbox, shell):
    call = toolbox(shell=shell)
    assert run(call, "sleep 600 & kill $!").ok
    assert not run(call, f"kill -0 {os.getpid()}").ok


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_a_command_that_turns_on_its_parent_frees_nothing(toolbox, shell, signal):
    call, sleep = toolbox(shell=shell), unique_sleep()
    run(call, f"setsid {sleep} & kill -{signal} $PPID; wait", timeout=0.3)
    wait_until(lambda: not running(sleep))
    assert run(call, "true").ok


def test_a_private_tree_runs_with_the_projects_own_environment(toolbox, shell, project, private):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (packages,) = project.glob(".venv/lib/*/site-packages")
    (packages / "project.pth").write_text(f"{project / 'src'}\n")
    tree = private()
    (tree.root / "src/a.py").write_text("A = 'private'\n")
    call = toolbox("shell", shell, tree, environment={"PATH": os.defpath})

    assert run(call, "python -c 'import a; print(a.A)'").data["output"] == "private\n"
    assert "A = 1" not in run(call, f"cat {project}/src/a.py").text
    assert run(call, "git status --short && git log --format=%s").data["output"] == (
        " M src/a.py\nStart\n"
    )
    assert not run(call, "touch .venv/new").ok
    assert run(call, "pwd").data["output"] == f"{call.context.service(Sandbox).root}\n"


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_a_private_tree_resolves_node_workspaces_and_can_cache(toolbox, shell, project, private):
    files = {"packages/own/index.js": "exports.v = 1", "node_modules/dep/index.js": "exports.v = 2"}
    write_files(project, files)
    (project / "node_modules/own").symlink_to("../packages/own")
    tree = private()
    (tree.root / "packages/own/index.js").write_text("exports.v = 40")
    call = toolbox("shell", shell, tree)
    assert run(call, """node -p 'require("own").v + require("dep").v'""").data["output"] == "42\n"
    cached = run(call, "mkdir -p node_modules/.vite-temp/x node_modules/.cache/y")
    assert cached.ok or (shell["sandbox"] == "bubblewrap" and not overlays_work(project))
    assert sorted(os.listdir(project / "node_modules")) == ["dep", "own"]


def test_a_borrowed_link_does_not_open_a_credential_folder(toolbox, shell, site, project, private):
    write_files(site, {"user/.ssh/config": "hunter2", "project/.gitignore": "node_modules\n"})
    (project / "node_modules").symlink_to(site / "user/.ssh")
    call = toolbox("shell", shell, private())
    assert "hunter2" not in run(call, "cat node_modules/config ~/.ssh/config").text


def test_without_any_sandbox_commands_are_refused_until_the_user_accepts(toolbox, site):
    impossible = {"sandbox": "landlock" if sys.platform == "darwin" else "seatbelt"}
    refused = run(toolbox(shell=impossible), "true")
    assert not refused.ok
    assert "--no-sandbox" in refused.text

    call, sleep = toolbox(shell=impossible, options={"no_sandbox": True}), unique_sleep()
    assert run(call, f"touch {site}/outside; setsid {sleep} &").ok
    wait_until(lambda: running(sleep))
    call.runner.run(call.context.aclose())
    assert not running(sleep)


@pytest.mark.skipif(bool(Landlock().obstacle()), reason="Landlock is not available")
def test_a_bubblewrap_that_fails_its_probe_gives_way_to_landlock(site, monkeypatch):
    write_files(site, {"bin/bwrap": "#!/bin/sh\necho 'no user namespaces' >&2; exit 1"})
    (site / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(site / "bin"))
    assert choose_backend(ToolOptions()).name == "landlock"
    with pytest.raises(Exception, match="no user namespaces"):
        choose_backend(ToolOptions(shell=SANDBOXES["bubblewrap"]))


def test_a_seatbelt_profile_takes_paths_as_parameters_outermost_first(toolbox, site):
    odd = make_repository(site / 'odd") (allow default', {"a": ""})
    context, scratch = toolbox(tree=odd).context, Scratch()
    layout = plan_layout(context, scratch, {}, sealed=False)
    scratch.release()
    _, _, profile, *parameters, _ = Seatbelt().confine(layout, 0).prefix
    paths = [parameter.partition("=")[2] for parameter in parameters]
    assert paths.index("/") < paths.index(str(odd)) < paths.index(str(odd / ".git"))
    assert "allow default" not in profile
    assert "remote ip" not in profile
    assert profile.count("(") == profile.count(")")


def test_a_folder_left_by_a_crash_is_swept_and_a_live_one_is_kept(toolbox, site):
    live = toolbox()
    assert run(live, "touch $TMPDIR/mine").ok
    stale = write_files(site / "temp/ganger-box-stale", {"tmp/litter": ""})
    stale.with_suffix(".lock").touch()
    assert run(toolbox(), "true").ok
    assert not stale.exists()
    assert run(live, "test -e $TMPDIR/mine").ok
