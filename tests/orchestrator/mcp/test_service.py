import asyncio
import contextlib
import json
import time

import pytest

from orchestrator.journal.store import Journal
from tests.support.command_line import ganger, wait_until
from tests.support.model_server import calls, hangs, says
from tests.support.workspace import write_files

pytest.importorskip("mcp")

TASK = "Raise the tax in the cart to 0.25"


async def listing(client):
    return {one.name: one for one in (await client.list_tools()).tools}


async def text(client, name, /, **arguments):
    return (await client.call_tool(name, arguments)).content[0].text


@pytest.mark.parametrize("allow", ["read", "write,shell,delete"])
def test_it_offers_exactly_the_granted_tools_and_the_jobs(hosted, shop, allow):
    granted = {one["name"] for one in ganger("tools", "--allow", allow, "--json").json["tools"]}

    jobs = {"explore", "review", "fix", "check_job", "stop_job"}
    assert set(hosted(listing, allow=allow)) == granted | jobs


def test_hints_tell_reading_from_destroying(hosted):
    tools = hosted(listing, allow="write,shell,delete")

    hints = {
        n: (t.annotations.read_only_hint, t.annotations.destructive_hint) for n, t in tools.items()
    }
    assert hints["read_file"] == hints["explore"] == hints["check_job"] == (True, False)
    assert hints["delete_path"] == hints["write_file"] == hints["run_command"] == (False, True)
    assert hints["verify"][0] is False


def test_there_is_no_workspace_until_one_is_named_and_then_no_way_out(hosted, shop, tmp_path):
    (shop / "ganger.toml").write_text('allow = ["write"]\n')
    broken = write_files(tmp_path / "broken", {"ganger.toml": "="})

    async def scenario(client):
        assert "No workspace is set" in client.instructions
        assert "No workspace is set" in await text(client, "read_file", path="README.md")
        for path in (".", "/", "~", "~/.ssh", str(tmp_path / "missing"), str(broken)):
            assert (await client.call_tool("set_workspace", {"path": path})).is_error
        assert "Branch: " in await text(client, "set_workspace", path=str(shop))
        assert await text(client, "read_file", path="README.md") == "1: # Shop"
        assert "outside the folders" in await text(client, "set_workspace", path=str(tmp_path))
        assert "no tool" in await text(client, "write_file", path="a", content="a")
        assert "--allow write,shell" in await text(client, "fix")

    hosted(scenario, trust=True)


def test_a_chosen_folders_config_narrows_the_grants_and_adds_its_roles(hosted, shop, tmp_path):
    (shop / ".claude/agents").mkdir(parents=True)
    (shop / ".claude/agents/scout.md").write_text("---\ndescription: scouts\n---\n")
    (shop / "ganger.toml").write_text("allow = []\n")
    (tmp_path / "user.toml").write_text('allow = ["write"]\n')

    async def scenario(client):
        assert "write_file" in await listing(client)
        await text(client, "set_workspace", path=str(shop))
        return await listing(client)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GANGER_CONFIG", str(tmp_path / "user.toml"))
        tools = hosted(scenario, roots=[str(tmp_path)])

    assert "write_file" not in tools
    assert "scout" in tools["run_subagent"].input_schema["properties"]["type"]["enum"]


def test_a_host_that_listens_hears_when_the_tools_change(hosted, shop):
    write_files(shop, {".claude/agents/scout.md": "---\ndescription: scouts\n---\n"})

    async def scenario(client):
        async with client.listen(tools_list_changed=True) as changes:
            await text(client, "set_workspace", path=str(shop))
            return await anext(aiter(changes))

    assert type(hosted(scenario, mode="auto")).__name__ == "ToolsListChanged"


def test_lean_offers_eight_and_its_sub_agents_get_no_shell(hosted, server, shop):
    server.script(calls("write_file", path="new.py", content="TAX = 0.25\n"), says("Raised."))

    async def scenario(client):
        assert f"Workspace: {shop}" in client.instructions
        assert list(await listing(client)) == [
            *("set_workspace", "list_directory", "read_file", "write_file", "edit_file"),
            *("search_files", "run_command", "run_subagent"),
        ]
        schema = (await listing(client))["run_subagent"].input_schema
        assert list(schema["properties"]) == ["type", "task"]
        assert "needs shell" in await text(client, "run_subagent", type="verifier", task=TASK)
        return await text(client, "run_subagent", type="worker", task=TASK)

    report = hosted(scenario, lean=True, workspace=shop, allow="write,shell,delete")

    assert "Applied to the workspace: new.py" in report
    assert {"run_command", "verify", "delete_path"}.isdisjoint(server.requests[0].tool_names)
    assert ganger("tool", "read_report", '{"agent": "worker-1"}').out == "Raised.\n"
    assert ganger("tool", "undo_last_edit", "--allow", "write").code == 0
    assert not (shop / "new.py").exists()


def test_jobs_send_progress_and_return_what_json_prints(hosted, server, shop):
    server.script(
        lambda asked: says("shop/cart.py:1") if asked.step else calls("grep", pattern="TAX")
    )
    lines = []

    async def note(progress, total, message):
        lines.append(message)

    async def scenario(client):
        explored = await client.call_tool(
            "explore", {"questions": ["Tax?"]}, progress_callback=note
        )
        assert explored.structured_content["data"] == ganger("show", "--json").json
        (shop / "shop/stock.py").write_text("def reserve(item):\n    return False\n")
        jobs = (("review", {}), ("fix", {"checks": ["true"]}))
        return explored, *[await client.call_tool(*job) for job in jobs]

    explored, reviewed, fixed = hosted(scenario, workspace=shop, allow="write,shell")

    assert explored.content[0].text == "Q: Tax?\nshop/cart.py:1"
    assert 'explorer-1: grep("TAX")' in lines
    assert (reviewed.is_error, reviewed.structured_content["data"]["findings"]) == (False, [])
    assert (fixed.is_error, fixed.structured_content["data"]["green"]) == (False, True)


def test_the_model_flags_reach_every_job(hosted, server, shop, home):
    server.script(lambda asked: says("shop/cart.py:1"))
    given = {"tool_mode": "native", "guidance": "free", "thinking": "off", "max_reply_tokens": 900}
    jobs = {
        "run_subagent": {"type": "explorer", "task": TASK},
        "explore": {"questions": ["Tax?"]},
        "review": {},
        "fix": {"checks": ["true"]},
    }

    async def scenario(client):
        await text(client, "set_workspace", path=str(shop))
        return [await client.call_tool(*job) for job in jobs.items()]

    results = hosted(scenario, allow="write,shell", **given)

    with contextlib.closing(Journal(home)) as journal:
        for result in results:
            flags = json.loads(journal.get(result.structured_content["data"]["run"]).flags)
            assert given.items() <= flags.items()


def test_calls_side_by_side_share_the_model_servers_slots(hosted, server, shop):
    server.script(lambda asked: time.sleep(0.2) or says("shop/cart.py:1"))

    async def scenario(client):
        asking = {"questions": ["Tax?", "Stock?"]}
        return await asyncio.gather(*(client.call_tool("explore", asking) for _ in range(2)))

    results = hosted(scenario, workspace=shop, parallel=2, guidance="free")

    assert not any(one.is_error for one in results)
    assert server.most_streams <= 2


def test_the_hosts_cancellation_aborts_the_agent_and_the_server_goes_on(hosted, server, shop):
    server.script(hangs())

    async def scenario(client):
        call = asyncio.create_task(text(client, "run_subagent", type="explorer", task=TASK))
        await asyncio.to_thread(wait_until, lambda: server.open_streams)
        assert "Wait until run_subagent" in await text(client, "set_workspace", path="shop")
        call.cancel()
        await asyncio.to_thread(wait_until, lambda: not server.open_streams)
        assert await text(client, "read_file", path="README.md") == "1: # Shop"

    hosted(scenario, workspace=shop)

    assert ganger("show", "--json").json["agents"][0]["status"] == "aborted"


def test_hooks_see_the_calls_of_a_host(hosted, shop):
    hooks = (
        "[[hooks.before_tool]]\nmatch = 'write_file|explore'\ncommand = 'echo Not so >&2; exit 2'\n"
    )
    (shop / "ganger.toml").write_text(f"{hooks}[[hooks.after_tool]]\ncommand = 'false'\n")

    async def scenario(client):
        assert "Not so" in await text(client, "write_file", path="a", content="a")
        assert "Not so" in await text(client, "explore", questions=["Where is the tax?"])
        assert "workspace is now" in await text(client, "set_workspace", path="shop")

    hosted(scenario, workspace=shop, trust=True, allow="write")
    assert not (shop / "a").exists()
