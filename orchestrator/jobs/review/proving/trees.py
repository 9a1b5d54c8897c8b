"""Laying out the base and the head, with no network and no token for either."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrator.current_run import Run
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.local import local_diff
from orchestrator.toolkit.context import open_context
from policies.capabilities import Capability
from policies.errors import GangerError
from policies.secrets import is_secret_variable
from workers.checks.installing import declaring, install, without_dependencies
from workers.diffs.model import FileDiff
from workers.files.lines import read_text
from workers.git.inventory import SUBMODULE_MODE
from workers.git.running import Git, GitError
from workers.node.workplace import open_tree, prepare
from workers.processes.threads import to_the_end
from workers.review.proving.pair import Pair
from workers.review.proving.sides import Side
from workers.toolchains import toolchains
from workers.trees.source import Snapshot, Source
from workers.trees.store import Store

_MESSAGES = 100
_REVERT = re.compile(r"(?i)(\w+(\(.*?\))?: )?revert\b")


class Trees(NamedTuple):
    base: str
    head: str
    commit: str = ""
    messages: Mapping[str, str] = {}
    """By their commits."""
    committed: bool = False
    """Whether the head is a commit too."""


@asynccontextmanager
async def open_pair(run: Run, change: Change, files: list[FileDiff]) -> AsyncIterator[Pair]:
    if change.base_files is not None:
        raise GangerError("its commits are not in this clone.")
    async with AsyncExitStack() as stack:
        workspace = Source(workspace=run.workspace, private=True)
        frozen = await stack.enter_async_context(run.crew.freezer.frozen(workspace, secrets=False))
        snapshot = frozen.snapshot
        assert snapshot
        trees = await to_the_end(lambda: find_trees(Git(run.workspace), snapshot, change))

        async def side(tree: str, commit: str | None, installs: tuple[str, ...] = ()) -> Side:
            at = {"tree": tree, "head": commit or snapshot.head, "branch": None}
            source = frozen.model_copy(update={"snapshot": snapshot.model_copy(update=at)})
            return await stack.enter_async_context(_open_side(run, source, installs))

        base, head = await side(trees.base, trees.commit), await side(trees.head, change.head)
        manifests = declaring(one.path for one in files)
        if (
            stale := ""
            if run.settings.trees.setup
            else _stale(run, base.root, head.root, manifests)
        ):
            with suppress(GangerError):
                head, stale = await side(trees.head, change.head, manifests), ""
        said = "\n".join((change.title, change.description, *trees.messages.values()))
        reverts = is_revert(change.title, trees.messages)
        headlines = (change.title, *(one.partition("\n")[0] for one in trees.messages.values()))
        commit = trees.commit * trees.committed
        yield Pair(base, head, files, commit, said, stale, reverts, headlines)


def is_revert(title: str, messages: Mapping[str, str]) -> bool:
    """A branch that takes back a commit of its own has reverted nothing of the base's."""
    subjects = {one.partition("\n")[0] for one in messages.values()}

    def takes_back_the_bases(message: str) -> bool:
        named = re.findall(r"(?m)^This reverts commit ([0-9a-f]{7,})", message)
        subject = message.partition("\n")[0]
        own = any(commit.startswith(tuple(named)) for commit in messages)
        # A rebase leaves the commit that is named behind, and its subject as it was.
        own |= subject.partition('"')[2].rpartition('"')[0] in subjects - {""}
        return not own and bool(named or (len(messages) == 1 and _REVERT.match(subject)))

    return bool(_REVERT.match(title)) or any(map(takes_back_the_bases, messages.values()))


def find_trees(git: Git, snapshot: Snapshot, change: Change) -> Trees:
    store, tip = Store(snapshot), change.head or snapshot.head
    start = git.text("merge-base", change.base, tip) if change.base and tip else tip
    if start and (change.head or local_diff(git, start, None) == change.diff):
        head = _committed(store, change.head) if change.head else snapshot.tree
        log = git.run("log", "-z", f"-{_MESSAGES}", "--format=%H %B", f"{start}..{tip}", "--")
        rows = (one.partition(" ")[::2] for one in log.decode(errors="replace").split("\0") if one)
        committed = bool(change.head or (tip and not local_diff(git, tip, None)))
        return Trees(_committed(store, start), head, start, dict(rows), committed)
    # A diff that was handed in is either applied already, or yet to be.
    patch = change.diff.encode(errors="replace")
    with suppress(GitError), store.scratch_index(snapshot.tree) as index:
        index.run("apply", "--cached", "--reverse", "-", stdin=patch)
        return Trees(index.write_tree(), snapshot.tree)
    try:
        return Trees(snapshot.tree, store.tree(patch))
    except GitError:
        raise GangerError("the diff fits the workspace neither as applied nor as not.") from None


def _committed(store: Store, commit: str) -> str:
    """A commit's tree, with the workspace's files in its submodules."""
    tree = store.committed_tree(commit)
    links = [path for path, one in store.entries(tree).items() if one.mode == SUBMODULE_MODE]
    if not links:
        return tree
    inside, own = tuple(f"{path}/" for path in links), store.entries(store.snapshot.tree)
    with store.scratch_index(tree) as index:
        index.drop(links)
        index.put({path: entry for path, entry in own.items() if path.startswith(inside)})
        return index.write_tree()


@asynccontextmanager
async def _open_side(run: Run, source: Source, installs: tuple[str, ...]) -> AsyncIterator[Side]:
    grants = frozenset({Capability.READ, Capability.SHELL})
    async with open_tree(without_dependencies(source, installs), run.home) as tree:
        context = open_context(run, grants, tree=tree).files
        shell = context.options.shell
        passed = tuple(name for name in shell.pass_env if not is_secret_variable(name))
        shell = shell.model_copy(update={"pass_env": passed})
        context = replace(context, options=context.options.model_copy(update={"shell": shell}))
        async with aclosing(context):
            await prepare(context)
            await install(context, installs)
            yield await to_the_end(lambda: Side(context))


def _stale(run: Run, base: Path, head: Path, manifests: tuple[str, ...]) -> str:
    """Why the workspace's environment will not do for the head, whose manifests are new."""
    variables = dict(run.settings.user_environment())
    if "VIRTUAL_ENV" not in variables:
        own = (f"{run.workspace / name}/bin" for name in (".venv", "venv"))
        variables["PATH"] = os.pathsep.join([*own, variables.get("PATH", os.defpath)])
    for one in toolchains() if manifests else ():
        why = one.unmet_requirement(head, variables)
        if why and why != one.unmet_requirement(base, variables):
            return why
    for path in manifests:
        locks = (one.lock_files.split() for one in toolchains() if one.manifest == "package.json")
        is_lock = any(path.rpartition("/")[2] in names for names in locks)
        if is_lock and read_text(head, path) != read_text(run.workspace, path):
            return f"the workspace's packages were not installed from the head's {path}"
    return ""
