"""A worker's patch, sifted: what may be kept of it, and whether it is refused outright."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.displays.safe_text import one_line
from policies.limits import cut
from policies.secrets import is_secret_file
from workers.checks.protection import Protection, is_test_file, lineage
from workers.fixing.additions import only_adds_tests
from workers.fixing.culprit import Culprit, taken_back
from workers.fixing.scrutiny import MAX_LINE_CHARS, Change, Flag, find_flags, objection
from workers.fixing.verdict import Rules
from workers.git.running import NO_REMOTES, GitError
from workers.index.definitions import definitions
from workers.text.decoding import decode
from workers.trees.store import Store
from workers.trees.vault import ABSENT_MODE, Entry

MAX_FILES = 300
MAX_PATCH_BYTES = 2_000_000
_EXCERPT_CHARS = 400

Keeps = Literal["code", "tests", "either"]
"""What a change must be of. With `code`, new tests may come along."""


@dataclass(frozen=True)
class Proposal:
    tree: str
    patch: bytes
    """Against the snapshot, so with the earlier rounds' changes."""
    files: tuple[str, ...] = ()
    discarded: tuple[str, ...] = ()
    excerpt: str = ""
    refusal: str = ""
    names: tuple[str, ...] = ()
    """Of the definitions that it changes."""


def sift(
    store: Store,
    rules: Rules,
    base: str,
    patch: bytes,
    refused: Collection[str] = (),
    keeps: Keeps = "code",
) -> Proposal:
    """What is left of a patch against the tree `base`, with the protected files as they were.

    `refused` are the protected files that the worker's tools did not let it change.
    """
    earlier = store.diff(store.snapshot.tree, base)
    try:
        changed = store.differences(base, store.tree(earlier, patch))
    except GitError as error:
        why = f"it builds on what `setup` made ({one_line(str(error), _EXCERPT_CHARS)})"
        return Proposal(base, earlier, refusal=why)
    own = {p: sides for p, sides in changed.items() if rules.products.isdisjoint(lineage(p))}
    added = {path for path in own if _adds_tests(store, rules.protection, path, *own[path])}
    barred = _barred(own.keys() - added, rules.protection)
    # A new folder of tests may have taken the place of a protected file.
    added = {path for path in added if barred.isdisjoint(lineage(path))}
    barred = _barred(own.keys() - added, rules.protection)
    if keeps == "tests":
        barred = own.keys() - added
    elif keeps == "code" and own.keys() <= barred | added:
        barred = set(own)
    discarded = tuple(dict.fromkeys([*refused, *(path for path in own if path in barred)]))
    allowed = {path: sides for path, sides in own.items() if path not in barred}
    if len(allowed) > MAX_FILES:
        return Proposal(base, earlier, refusal=f"it changes more than {MAX_FILES} files")
    changes = [one for path, sides in allowed.items() if (one := _change(store, path, *sides))]
    files = tuple(one.path for one in changes)
    with store.scratch_index(base) as index:
        index.put({path: allowed[path][1] for path in files})
        tree = index.write_tree()
    combined, step = store.diff(store.snapshot.tree, tree), store.diff(base, tree)
    refusal = next(filter(None, (objection(one, rules.protection) for one in changes)), "")
    if len(step) > MAX_PATCH_BYTES:
        refusal = f"its diff is over {MAX_PATCH_BYTES:,} bytes"
    elif not files:
        refusal = "it changes only protected files" if discarded else "it changes nothing"
    names = tuple(dict.fromkeys(name for one in changes for name in _changed_names(one)))
    return Proposal(tree, combined, files, discarded[:MAX_FILES], _excerpt(step), refusal, names)


def joined(store: Store, base: str, proposals: Sequence[Proposal]) -> Proposal:
    """Several proposals against `base`, no two of which change one file, as one."""
    with store.scratch_index(base) as index:
        for one in proposals:
            index.put({p: new for p, (_, new) in store.differences(base, one.tree).items()})
        tree = index.write_tree()
    files = tuple(path for one in proposals for path in one.files)
    names = tuple(name for one in proposals for name in one.names)
    return Proposal(tree, store.diff(store.snapshot.tree, tree), files, names=names)


def _changed_names(change: Change) -> list[str]:
    old, new = (
        {
            (one.parents, one.name): text.split("\n")[one.first - 1 : one.last]
            for one in definitions(change.path, text)
            if one.kind == "function"
        }
        for text in (change.before, change.after)
    )
    changed = [key for key in old if old[key] != new.get(key)]
    # A test names a class, and not its `__init__`.
    return [parents[-1] if parents and name[:2] == "__" else name for parents, name in changed]


def merged(store: Store, base: str, ours: str, theirs: str) -> str | None:
    """The tree with both sides' changes, unless they conflict."""
    with store.scratch_index(ours) as index:
        try:
            index.run("apply", "--cached", "--3way", "-", stdin=store.diff(base, theirs))
        except GitError:
            return None
        return index.write_tree()


def changes_between(store: Store, old: str, new: str) -> list[Change]:
    changed = store.differences(old, new)
    return [one for path, sides in changed.items() if (one := _change(store, path, *sides))]


def old_tests(store: Store, tree: str, protection: Protection) -> dict[str, bytes | None]:
    """The protected files that have gained tests, as the snapshot has them."""
    changed = store.differences(store.snapshot.tree, tree)
    return {path: store.read(path) for path in changed if protection.covers(path)}


def _adds_tests(store: Store, protection: Protection, path: str, old: Entry, new: Entry) -> bool:
    is_plain = new.mode.startswith("100") and old.mode in (ABSENT_MODE, new.mode)
    if not (is_plain and is_test_file(path)) or is_secret_file(path):
        return False
    change = _change(store, path, old, new)
    return change is not None and only_adds_tests(change, protection)


def flag_changes(
    store: Store, tree: str, test_files: tuple[str, ...], culprit: Culprit | None
) -> tuple[Flag, ...]:
    changes = changes_between(store, store.snapshot.tree, tree)
    texts = {path: decode(store.read(path) or b"") for path in test_files}
    flags = find_flags(changes, {path: text for path, text in texts.items() if text})
    return (*_undoings(store, changes, culprit), *flags)


def _undoings(store: Store, changes: list[Change], culprit: Culprit | None) -> Iterator[Flag]:
    """The user must know if the way to green was to take back their own work."""
    bases = {"your uncommitted work": store.snapshot.head}
    if culprit and culprit.commit:
        bases[culprit.origin] = None if store.snapshot.prefix else culprit.passed_at
    for whose, commit in bases.items():
        for change in changes if commit else ():
            if commit != store.snapshot.head and culprit and change.path != culprit.path:
                continue
            name = f"{commit}:{store.snapshot.prefix}{change.path}"
            older = decode(store.git.run("cat-file", "blob", name, ok=(0, 128), env=NO_REMOTES))
            is_known = older or (culprit and culprit.path == change.path)
            if is_known and (lines := taken_back(older or "", change.before, change.after)):
                line = next((number for number, _ in change.added()), 1)
                why = f"takes back a part of {whose}"
                yield Flag(path=change.path, line=line, why=why, code=lines[0][:MAX_LINE_CHARS])


def _barred(paths: Collection[str], protection: Protection) -> set[str]:
    """The protected and the secret paths, and those that would push one of them out.

    Git makes room for a file where a folder was, and for a folder where a file was.
    """
    kept = {
        path
        for path in paths
        if is_secret_file(path)
        or protection.covers(path)
        or (protection.covers(f"{path}/x") and not protection.lifts(path))
    }
    above = {folder for path in kept for folder in lineage(path)}
    return {path for path in paths if path in above or not kept.isdisjoint(lineage(path))}


def _change(store: Store, path: str, old: Entry, new: Entry) -> Change | None:
    """None for a binary file, which is something built and not something written."""
    before, after = _text(store, old), _text(store, new)
    return None if after is None else Change(path, before or "", after)


def _text(store: Store, entry: Entry) -> str | None:
    if entry.mode == ABSENT_MODE:
        return ""
    return decode(store.git.run("cat-file", "blob", entry.blob))


def _excerpt(diff: bytes) -> str:
    lines = diff[:20_000].decode(errors="replace").splitlines()
    edits = [one for one in lines if one.startswith(("+", "-")) and not one.startswith("--- ")]
    return cut("\n".join(edits), _EXCERPT_CHARS)
