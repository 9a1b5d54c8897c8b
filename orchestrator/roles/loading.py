"""Finding role files. One that cannot be used is reported and skipped, and costs no run."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.places import in_any_case, listing, user_config_file
from orchestrator.config.settings import Settings
from policies.errors import GangerError, UsageError
from policies.paths import contain
from policies.roles import SUB_AGENT_ROLES, Role

MAX_ROLE_FILES = 50
PROJECT_FOLDERS = (".ganger/agents", ".claude/agents")
_RESERVED = frozenset({*SUB_AGENT_ROLES, "supervisor", "operator", "summary"})


@dataclass(frozen=True)
class _Found:
    path: Path
    shown: str
    in_project: bool


def load_roles(
    settings: Settings, guests: Collection[str] = ()
) -> tuple[dict[str, Role], list[str]]:
    """The built-in and the custom roles by name, and what the user should hear about them.

    `guests` are the names of the embedding program's tools.
    """
    roles = dict(SUB_AGENT_ROLES)
    notices: list[str] = []
    files = list(_role_files(settings, notices))
    if not files:
        return roles, notices
    # Most runs have no role file, and need load neither YAML nor every tool.
    from orchestrator.roles.building import RoleBuilder
    from orchestrator.roles.files import read_role_file

    builder = RoleBuilder(settings, guests)
    defined_by: dict[str, str] = {}
    for file in files:
        try:
            path = contain(settings.workspace, file.shown) if file.in_project else file.path
            written = read_role_file(path, file.path.stem)
            if written.name in _RESERVED:
                raise UsageError(f"{written.name} is a built-in role, so it needs another name")
            if written.name in defined_by:
                raise UsageError(f"{defined_by[written.name]} already defines {written.name}")
        except GangerError as error:
            notices.append(f"Skipping the role in {file.shown}: {str(error).rstrip('.')}.")
            continue
        trusted = settings.trust or not file.in_project
        roles[written.name], remarks = builder.build(written, trusted=trusted)
        defined_by[written.name] = file.shown
        notices += (f"{file.shown}: {remark}" for remark in remarks)
    return roles, notices


def _role_files(settings: Settings, notices: list[str]) -> Iterator[_Found]:
    """In order of precedence. Only a trusted project's role takes the place of the user's."""
    own = [(user_config_file().with_name("agents"), False)]
    project = [(in_any_case(settings.workspace, one), True) for one in PROJECT_FOLDERS]
    for folder, in_project in project + own if settings.trust else own + project:
        names = [
            name
            for name in listing(folder)
            if name.lower().endswith(".md") and name.lower() != "readme.md" and name[0] != "."
        ]
        if len(names) > MAX_ROLE_FILES:
            notices.append(f"Only the first {MAX_ROLE_FILES} role files in {folder} are read.")
        for path in (folder / name for name in names[:MAX_ROLE_FILES]):
            shown = path.relative_to(settings.workspace) if in_project else path
            yield _Found(path, str(shown), in_project)
