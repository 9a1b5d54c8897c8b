"""The commented config of `ganger init`, made from the settings' own types and docstrings."""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from orchestrator.cli.flags import RunFlags
from orchestrator.config.layers import table_of
from orchestrator.config.loading import CONFIG_VERSION
from orchestrator.config.settings import Config
from policies.options.section import Harmless

_WIDTH = 100
_INTRODUCTION = (
    "Settings for ganger. Each key is shown with its default, or with <...> where it has none. To "
    "set one, remove the # before it. Flags and GANGER_* variables outrank this file."
)
_ON_TRUST = (
    "A key marked [trusted] counts in full only with --trust, or once this folder is under "
    "`trusted` in your own config (ganger init --user). Keep API keys out of this file."
)
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most"}


def config_template(*, for_project: bool) -> str:
    head = _comment(_INTRODUCTION) + (_comment(_ON_TRUST) if for_project else [])
    lines = [*head, "", f"version = {CONFIG_VERSION}", *_table(Config, "", for_project)]
    return "\n".join(lines) + "\n"


def _table(model: type[BaseModel], prefix: str, marks_trust: bool) -> Iterator[str]:
    """Plain keys come first, since TOML gives every key after a header to that header."""
    notes = _docstrings(model)
    if model is Config:
        notes = _docstrings(RunFlags) | notes
    schemas = model.model_json_schema()["properties"]
    tables: list[str] = []
    # The keys that a model adds to its base are the ones most often set.
    for key in sorted(model.model_fields, key=lambda key: key not in model.__annotations__):
        field, name = model.model_fields[key], prefix + key
        trust = "[trusted]" * (marks_trust and Harmless not in field.metadata)
        if table := table_of(model, key):
            tables += ["", "", f"[{name}]", *_table(table, f"{name}.", marks_trust)]
        elif entry := next(filter(_is_model, get_args(field.annotation)), None):
            note = notes.get(key) or entry.__doc__ or ""
            header = f"[[{name}]]" if get_origin(field.annotation) is tuple else f"[{name}.NAME]"
            tables += ["", *_comment(note, trust), f"# {header}"]
            tables += filter(None, _table(entry, f"{name}.NAME.", marks_trust=False))
        else:
            schema = schemas[key].get("anyOf", [schemas[key]])[0]
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            value = _placeholder(schema) if default is None else json.dumps(default, default=str)
            yield from ["", *_comment(notes.get(key, ""), _range(schema), trust)]
            yield f"# {key} = {value}"
    yield from tables


def _is_model(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _placeholder(schema: dict[str, Any]) -> str:
    return {"string": '"<text>"', "array": "<list>"}.get(schema.get("type", ""), "<number>")


def _range(schema: dict[str, Any]) -> str:
    if choices := schema.get("enum"):
        return f"One of: {', '.join(map(str, choices))}."
    bounds = [f"{words} {schema[key]:,}" for key, words in _BOUNDS.items() if key in schema]
    return f"{', '.join(bounds).capitalize()}." if bounds else ""


def _comment(*sentences: str) -> list[str]:
    text = " ".join(" ".join(sentences).split())
    return textwrap.wrap(text, _WIDTH, initial_indent="## ", subsequent_indent="## ")


def _docstrings(model: type) -> dict[str, str]:
    """Read here, not by pydantic, which would read the source at every command's start."""
    found = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith(("orchestrator.", "policies.")):
            (definition,) = ast.parse(inspect.getsource(base)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found
