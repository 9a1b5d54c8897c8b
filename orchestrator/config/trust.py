"""What a repository's own config may do before the user trusts it: narrow, and nothing more."""

import os
from pathlib import Path

from pydantic import BaseModel

from orchestrator.config.layers import Layer, table_of
from orchestrator.config.settings import Config
from policies.capabilities import narrow_grants, parse_grants
from policies.limits import DEFAULT_PARALLEL, DEFAULT_WINDOW, reply_tokens
from policies.options.section import Harmless

_CEILINGS = (
    "max_steps",
    "parallel",
    "max_time",
    "max_tokens",
    "max_reply_tokens",
    "max_cost",
    "stall_timeout",
)
_DEFAULT_CEILINGS = {"parallel": DEFAULT_PARALLEL, "max_reply_tokens": reply_tokens(DEFAULT_WINDOW)}
_THINKING_BY_COST = ("off", "auto", "on")
# A project may add to these lists of the user's, and set these guards where the user has not.
_ADDED_TO = (("fix", "protect"), ("review", "rules"))
_GUARDS = (
    *(("review", key) for key in ("fail_on", "gate", "model", "skip", "confirm")),
    ("checks", "timeout"),
)


def is_trusted(workspace: Path, user: Config) -> bool:
    folders = (Path(os.path.expanduser(folder)) for folder in user.trusted)
    return any(one.is_absolute() and workspace.is_relative_to(one.resolve()) for one in folders)


def restrict(project: Layer, user: Config) -> tuple[Layer, list[str]]:
    """The part of an untrusted project's config that counts, and the keys that do not."""
    kept, ignored = _harmless({k: v for k, v in project.items() if k != "allow"}, Config, "")
    wanted = Config.model_validate(project)
    for key in _CEILINGS:
        ceiling = getattr(user, key) or _DEFAULT_CEILINGS.get(key)
        if key in kept and ceiling and getattr(wanted, key) > ceiling:
            del kept[key]
            ignored.append(key)
    cost = _THINKING_BY_COST.index
    if "thinking" in kept and cost(wanted.thinking) > cost(user.thinking):
        del kept["thinking"]
        ignored.append("thinking")
    for table, key in _ADDED_TO:
        if key in kept.get(table, ()):
            kept[table][key] = [*getattr(getattr(user, table), key), *kept[table][key]]
    for table, key in _GUARDS:
        if key in kept.get(table, ()) and key in getattr(user, table).model_fields_set:
            del kept[table][key]
            ignored.append(f"{table}.{key}")
    if "allow" in project:
        asked, granted = parse_grants(wanted.allow), parse_grants(user.allow)
        kept["allow"] = sorted(narrow_grants(granted, asked))
        if not asked <= granted:
            ignored.append("allow")
    return kept, ignored


def _harmless(layer: Layer, model: type[BaseModel], prefix: str) -> tuple[Layer, list[str]]:
    kept: Layer = {}
    ignored: list[str] = []
    for key, value in layer.items():
        if (table := table_of(model, key)) is not None:
            kept[key], below = _harmless(value, table, f"{prefix}{key}.")
            ignored += below
        elif Harmless in model.model_fields[key].metadata:
            kept[key] = value
        else:
            ignored.append(prefix + key)
    return kept, ignored
