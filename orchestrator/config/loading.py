"""Settings from every source: flag, variable, project, user, default, in that precedence."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from orchestrator.config.layers import Layer, checked, merge, parse_config, read_config_bytes
from orchestrator.config.places import find_workspace, user_config_file
from orchestrator.config.settings import Config, Settings
from orchestrator.config.trust import is_trusted, restrict
from orchestrator.config.variables import read_variables
from policies.capabilities import parse_grants
from policies.errors import UsageError
from policies.options.models import server_url
from workers.git.running import Git
from workers.node.identity import home_folder

ProjectFile = Callable[[str], bytes | None]
CONFIG_VERSION = 1


def load_settings(flags: Mapping[str, Any], project_file: ProjectFile | None = None) -> Settings:
    """`flags` holds config keys, and `workspace` and `trust`; a value of None is not set.

    `project_file` reads a file of the project by name, from somewhere other than the workspace.
    """
    given = {key: value for key, value in flags.items() if value is not None}
    workspace = find_workspace(given.pop("workspace", None))
    trust_given = given.pop("trust", os.environ.get("GANGER_TRUST", "").lower() in ("1", "true"))
    user = _user_layer()
    own = Config.model_validate(user) if user else Config.model_construct()
    trust = trust_given or is_trusted(workspace, own)
    source, project = project_layer(
        project_file or (lambda name: read_config_bytes(workspace / name))
    )
    notices = [distrust] if (distrust := Git(workspace).distrust()) else []
    if project and not trust:
        project, ignored = restrict(project, own)
        if ignored:
            notices.append(
                f"Ignoring {', '.join(ignored)} in {source}: pass --trust, or add this folder "
                f"to `trusted` in {user_config_file()}."
            )
    openai = {"base_url": url} if (url := os.environ.get("OPENAI_BASE_URL")) else {}
    merged = _merge_sources(
        user,
        project,
        checked(openai, lambda key: "OPENAI_BASE_URL"),
        checked(read_variables(), lambda key: f"GANGER_{key.upper().replace('.', '__')}"),
        checked(given, lambda key: f"--{key.rpartition('.')[2].replace('_', '-')}"),
    )
    settings = Settings(
        **merged,
        workspace=workspace,
        home=home_folder(),
        trust=trust,
        openai_api_key=os.environ.get("OPENAI_API_KEY", "").strip() or None,
        anthropic_api_key=os.environ.get("ANTHROPIC_API_KEY", "").strip() or None,
        notices=tuple(notices),
    )
    parse_grants(settings.allow)
    return settings


def _merge_sources(*layers: Layer) -> Layer:
    """Later sources win. A key that was given for one server does not pass to its replacement."""
    merged: Layer = {}
    keyed_for = None
    for layer in layers:
        # Hooks add up, so that a project's own cannot switch off a guard of the user's.
        earlier, hooks = merged.get("hooks", {}), layer.get("hooks", {})
        hooks = {event: [*earlier.get(event, ()), *more] for event, more in hooks.items()}
        merged = merge(merged, layer, {"hooks": hooks} if hooks else {})
        url = server_url(merged["base_url"]) if "base_url" in merged else None
        if "api_key" in layer:
            keyed_for = url
        elif keyed_for not in (None, url):
            merged.pop("api_key", None)
    return merged


def _user_layer() -> Layer:
    path = user_config_file()
    data = read_config_bytes(path)
    return _file_layer(parse_config(data, str(path)), str(path)) if data else {}


def project_layer(read: ProjectFile) -> tuple[str, Layer]:
    if (data := read("ganger.toml")) is not None:
        return "ganger.toml", _file_layer(parse_config(data, "ganger.toml"), "ganger.toml")
    data = read("pyproject.toml")
    # A broken pyproject.toml that does not mention us may be the very thing to fix.
    if not data or b"ganger" not in data.replace(b"\0", b""):
        return "", {}
    tools = parse_config(data, "pyproject.toml").get("tool")
    table = tools.get("ganger", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError("pyproject.toml: tool.ganger must be a table.")
    return "pyproject.toml", _file_layer(table, "pyproject.toml [tool.ganger]")


def _file_layer(layer: Layer, source: str) -> Layer:
    version = layer.pop("version", CONFIG_VERSION)
    if version != CONFIG_VERSION:
        raise UsageError(f"{source} has version {version!r}; this ganger reads {CONFIG_VERSION}.")
    return checked(layer, lambda key: f"{source}: {key}")
