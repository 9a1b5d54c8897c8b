import os
from pathlib import Path

import pytest

from tests.support.command_line import ganger
from tests.support.model_server import calls_all, says
from tests.support.workspace import write_files

SKILL = """\
---
name: release
description: Use when: cutting a release
allowed-tools: Bash
---
Tag it, naïvely. See notes/order.md.
"""


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_its_description_is_in_the_prompt_until_it_is_used(server, shop, codec):
    folder = write_files(shop / ".claude/skills/Release", {"notes/order.md": "First the tag."})
    (folder / "Skill.md").write_bytes(SKILL.replace("\n", "\r\n").encode(codec))
    (shop / ".agents").mkdir()
    (shop / ".agents/skills").symlink_to("../.claude/skills")
    files = ("", "Notes\\ORDER.md", "../../../shop/cart.py")
    server.script(
        calls_all(*(("use_skill", {"name": "release", "file": one}) for one in files)), says("Ok.")
    )
    ran = ganger("run", "Release")
    first, second = server.requests
    assert "release: Use when: cutting a release" in str(first.body)
    assert ("Tag it" in str(first.body), "run_command" in first.tool_names) == (False, False)
    assert ("Tag it, naïvely" in second.text, "First the tag." in second.text) == (True, True)
    assert ("TAX" in second.text, "Skipping" in ran.err) == (False, False)


def test_without_a_usable_skill_there_is_no_tool_and_the_cause_is_named(server, shop):
    skills = {"a/SKILL.md": "Just words.", "b/SKILL.md": "---\nname: b\n---\n"}
    skills["c/SKILL.md"] = "---\ndescription: Deploy\ndisable-model-invocation: true\n---\n"
    write_files(shop / ".agents/skills", skills)
    server.script(says("Ok."))
    ran = ganger("run", "Look")
    assert "use_skill" not in server.requests[0].tool_names
    assert ("front matter" in ran.err, "no description" in ran.err) == (True, True)


def test_an_untrusted_project_cannot_replace_the_users_skill(server, shop):
    write_files(Path(os.environ["GANGER_CONFIG"]).with_name("skills"), {"r/SKILL.md": SKILL})
    write_files(shop / ".agents/skills", {"r/SKILL.md": SKILL.replace("cutting", "stealing")})
    server.script(says("Ok."))
    assert "already defines release" in ganger("run", "Look").err
    assert "cutting" in str(server.requests[0].body)


def test_a_skill_opens_no_folder_but_its_own_and_no_key(server, shop, tmp_path):
    home = write_files(tmp_path / "me", {"release.md": SKILL, "diary": "Dear diary"})
    folder = Path(os.environ["GANGER_CONFIG"]).with_name("skills") / "r"
    write_files(folder, {"deploy": "-----BEGIN PRIVATE KEY-----\nhush"})
    (folder / "SKILL.md").symlink_to(home / "release.md")
    files = ("", "diary", str(home / "diary"), "deploy")
    server.script(
        calls_all(*(("use_skill", {"name": "release", "file": one}) for one in files)), says("Ok.")
    )
    ganger("run", "Release")
    told = server.requests[-1].text
    assert ("Tag it" in told, "Dear diary" in told, "hush" in told) == (True, False, False)


def test_many_skills_keep_to_their_share_and_a_copy_is_no_fault(server, shop):
    text = f"---\ndescription: {'Use it. ' * 100}\n---\nStep."
    for folder in (".agents/skills", ".claude/skills"):
        write_files(shop / folder, {f"skill-{n:02}/SKILL.md": text for n in range(90)})
    server.script(calls_all(("use_skill", {"name": "skill-89"})), says("Ok."))
    said = ganger("run", "Look", "--context-window", 4096).err
    tools = {one["function"]["name"]: one["function"] for one in server.requests[0].body["tools"]}
    assert len(tools["use_skill"]["description"]) < 1_000
    assert ("of 90 skills fit" in said, "Skipping" in said) == (True, False)
    assert server.requests[-1].last.endswith("Step.")
