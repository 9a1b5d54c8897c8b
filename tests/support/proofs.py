"""Two versions of a small project, each in a real tree and sandbox."""

import asyncio
import os
import sys
import textwrap
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from orchestrator.jobs.review.input.local import local_diff
from policies.capabilities import parse_grants
from policies.options.checks import CheckOptions
from policies.options.tools import ToolOptions
from tests.support.workspace import git, make_repository, write_files
from workers.diffs.parsing import parse_diff
from workers.git.running import Git
from workers.node.workplace import open_tree
from workers.review.proving.pair import Pair
from workers.review.proving.sides import Side
from workers.toolkit.context import ToolContext
from workers.trees.source import Source

PYTEST = "python -m pytest"
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


def with_pair(folder, home, base, head, work, said="", timeout=60):
    """`head` has a file's new text, None to delete it, or replacements to make in it."""

    async def side(stack):
        tree = await stack.enter_async_context(open_tree(source, home))
        options = ToolOptions(checks=CheckOptions(timeout=timeout))
        context = ToolContext(tree, home, parse_grants(["shell"]), options, environment=ENVIRONMENT)
        return Side(await stack.enter_async_context(aclosing(context)))

    async def perform():
        async with AsyncExitStack() as stack:
            before = await side(stack)
            for path, change in head.items():
                _alter(folder, path, change)
            files = parse_diff(local_diff(Git(folder), "HEAD", None))
            commit = git(folder, "rev-parse", "HEAD")
            return await work(Pair(before, await side(stack), files, commit, said))

    make_repository(folder, {path: _text(text) for path, text in base.items()})
    source = Source(workspace=folder, private=True)
    return asyncio.run(perform())


def _text(text):
    return textwrap.dedent(text).lstrip("\n")


def _alter(folder, path, change):
    if change is None:
        (folder / path).unlink()
    elif isinstance(change, dict):
        text = (folder / path).read_text()
        for old, new in change.items():
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        write_files(folder, {path: text})
    else:
        write_files(folder, {path: _text(change)})
