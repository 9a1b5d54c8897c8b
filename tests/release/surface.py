"""Prints the public surface of the ganger on PYTHONPATH, one fact a line."""

import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO

import orchestrator
import workers
from orchestrator.cli.main import run_command_line
from orchestrator.config.settings import Settings
from policies.capabilities import GRANTABLE
from workers.toolkit.factory import Tool

_GANGER = [sys.executable, "-P", "-c", "from orchestrator.cli.main import main; main()"]


def commands():
    for command in re.findall(r"^│ ([a-z]+)  ", _help(), re.MULTILINE):
        yield f"command {command}"
        for names in re.findall(r"^│ [* ]{0,3}((?:-[\w-]+,? )+)", _help(command), re.MULTILINE):
            yield from (f"flag {command} {name}" for name in re.findall(r"-[\w-]+", names))


def tools():
    for tool in {id(one): one for one in _everything() if isinstance(one, Tool)}.values():
        yield from _tool("tool", tool.name, tool.spec.parameters)


def served_tools():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello | {"clientInfo": _CLIENT}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    command = [*_GANGER, "mcp", "-C", ".", "--allow", ",".join(GRANTABLE)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.writelines(
            json.dumps({"jsonrpc": "2.0", **m}).encode() + b"\n" for m in messages
        )
        server.stdin.flush()
        listing = next(one for one in map(json.loads, server.stdout) if one.get("id") == 2)
    for tool in listing["result"]["tools"]:
        yield from _tool("mcp", tool["name"], tool["inputSchema"])


def json_fields():
    yield from _fields("config", Settings.model_json_schema())
    classes = {one for one in _everything() if inspect.isclass(one)}
    for kind in classes:
        if issubclass(kind, orchestrator.Result):
            yield from _fields(kind.__name__, kind.model_json_schema(mode="serialization"))
        elif issubclass(kind, orchestrator.Event) and hasattr(kind, "kind"):
            yield from _fields(f"event {kind.kind}", kind.model_json_schema(mode="serialization"))


def api():
    for name in orchestrator.__all__:
        value = getattr(orchestrator, name)
        yield f"api {name}"
        if inspect.isfunction(value):
            for place, one in enumerate(inspect.signature(value).parameters.values()):
                by_place = f" at {place}" * (one.kind <= one.VAR_POSITIONAL)
                default = "" if one.default is one.empty else f" = {one.default!r}"
                yield f"api {name}({one.name}){by_place}{default}"
        else:
            ours = [one for one in value.__mro__ if one.__module__.startswith(_PACKAGES)]
            members = {m for one in ours for m in (*vars(one), *inspect.get_annotations(one))}
            yield from (f"api {name}.{m}" for m in members if not m.startswith(("_", "model_")))


_CLIENT = {"name": "surface", "version": "1"}
_PACKAGES = ("orchestrator", "workers", "policies")


def _help(*command):
    with redirect_stdout(StringIO()) as printed:
        run_command_line([*command, "--help"])
    return printed.getvalue()


def _everything():
    for package in (orchestrator, workers):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            # These are programs that other interpreters run.
            if not found.name.endswith(
                (".tracer", ".resident", ".call_probe", "_runner", ".sandbox.keeper")
            ):
                yield from vars(importlib.import_module(found.name)).values()


def _tool(kind, name, schema):
    yield f"{kind} {name} needs {', '.join(schema.get('required', ())) or 'nothing'}"
    yield from _fields(f"{kind} {name}", schema)


def _fields(path, schema, definitions=None):
    """Each field and each of its choices, however deep."""
    definitions = definitions or schema.get("$defs", {})
    if name := schema.get("$ref", "").rpartition("/")[2]:
        yield from _fields(path, definitions[name], definitions)
    yield from (f"{path} = {choice}" for choice in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(f"{path}.{name}", inner, definitions)
    for inner in (
        *schema.get("anyOf", ()),
        schema.get("items"),
        schema.get("additionalProperties"),
    ):
        if isinstance(inner, dict):
            yield from _fields(path, inner, definitions)


if __name__ == "__main__":
    facts = {*commands(), *tools(), *served_tools(), *json_fields(), *api()}
    print("\n".join(sorted(facts)))
