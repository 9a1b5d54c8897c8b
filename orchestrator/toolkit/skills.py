"""Skills: folders with a SKILL.md, whose instructions an agent reads when it wants them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from orchestrator.config.places import in_any_case, listing, user_config_file
from orchestrator.current_run import Run
from policies.capabilities import Capability
from policies.errors import GangerError, UsageError, did_you_mean
from policies.limits import CHARS_PER_TOKEN
from policies.paths import PathRefusedError, contain
from workers.files.lookup import is_private_key
from workers.protocol.events import Notice
from workers.text.wording import shortened
from workers.toolkit.factory import Output, ToolError, tool
from workers.toolkit.toolset import HeldTool, hold

MAX_SKILLS = 100
PROJECT_FOLDERS = (".agents/skills", ".claude/skills")
_MAX_FILE_BYTES = 512 * 1024
_DESCRIPTION_CHARS, _LEAST_DESCRIPTION_CHARS = 1_024, 60
_SHARE_OF_WINDOW = 16
_NOTE_CHARS = 100


@dataclass(frozen=True)
class Skill:
    description: str
    instructions: str
    folder: Path


class Skills:
    """A run's skills. One that cannot be used is reported and skipped."""

    def __init__(self, run: Run) -> None:
        self.by_name: dict[str, Skill] = {}
        self._workspace, self._emit = run.settings.workspace, run.emit
        self._has_warned = False
        for file, in_project in self._files(trusted=run.settings.trust):
            shown = str(file.relative_to(self._workspace) if in_project else file)
            try:
                real = contain(self._workspace, shown) if in_project else file.resolve()
                # A link to a file of another name does not open the folder in which that lies.
                folder = real.parent if real.name == file.name else file.parent.resolve()
                self._add(real, contain(self._workspace, str(folder)) if in_project else folder)
            except (GangerError, OSError, RuntimeError) as error:
                run.emit(Notice(text=f"Skipping the skill in {shown}: {str(error).rstrip('.')}."))

    def held(self, window: int, limit: int) -> list[HeldTool]:
        """No tool, and so no token, where there is no skill."""
        if not self.by_name:
            return []
        rows = self._rows(window * CHARS_PER_TOKEN // _SHARE_OF_WINDOW)
        if len(rows) < len(self.by_name) and not self._has_warned:
            self._has_warned = True
            listed = f"Only {len(rows)} of {len(self.by_name)} skills fit this model's prompt."
            self._emit(Notice(text=f"{listed} It can use the others if you name them."))
        held = hold(use_skill, _Reading(self, limit - _NOTE_CHARS), limit)
        spec = held.spec.model_copy(
            update={"description": "\n".join([held.spec.description, *rows])}
        )
        return [replace(held, spec=spec)]

    def _rows(self, room: int) -> list[str]:
        share = (room - sum(map(len, self.by_name))) // len(self.by_name) - len(": …\n")
        chars = min(max(share, _LEAST_DESCRIPTION_CHARS), _DESCRIPTION_CHARS)
        rows = [
            f"{name}: {shortened(one.description, chars)}" for name, one in self.by_name.items()
        ]
        ends = accumulate(len(row) + 1 for row in rows)
        return [row for row, end in zip(rows, ends, strict=True) if end <= room]

    def _files(self, *, trusted: bool) -> Iterator[tuple[Path, bool]]:
        """In order of precedence. Only a trusted project's skill takes the place of the user's."""
        own = [(user_config_file().with_name("skills"), False)]
        project = [(in_any_case(self._workspace, one), True) for one in PROJECT_FOLDERS]
        for folder, in_project in project + own if trusted else own + project:
            for inner in (folder / name for name in listing(folder)):
                # Notepad adds .txt to a name.
                names = (n for n in listing(inner) if n.lower() in ("skill.md", "skill.md.txt"))
                if name := next(names, None):
                    yield inner / name, in_project

    def _add(self, file: Path, folder: Path) -> None:
        # Most runs have no skill, and need not load YAML.
        from orchestrator.config.front_matter import read_front_matter, word

        fields, body = read_front_matter(file, _MAX_FILE_BYTES)
        name = shortened("-".join((word(fields, "name") or folder.name).lower().split()), 64)
        if not (description := word(fields, "description")):
            raise UsageError("it has no description, by which a model would choose it")
        skill = Skill(description, body.strip(), folder)
        if first := self.by_name.get(name):
            # Projects keep a copy or a link for each agent that they use.
            if replace(first, folder=folder) == skill:
                return
            raise UsageError(f"{first.folder} already defines {name}")
        if len(self.by_name) == MAX_SKILLS:
            raise UsageError(f"only {MAX_SKILLS} skills are read")
        if word(fields, "disablemodelinvocation").lower() not in ("true", "yes", "on"):
            self.by_name[name] = skill


@dataclass(frozen=True)
class _Reading:
    skills: Skills
    chars: int


@tool(Capability.READ)
def use_skill(reading: _Reading, name: str, file: str = "", start: int = 0) -> Output:
    """Read a skill before a task that it fits, or a file that the skill names. Skills:"""
    known = reading.skills.by_name
    if (skill := known.get(name.strip().lower())) is None:
        raise ToolError(f"There is no skill {name[:80]!r}.{did_you_mean(name, known)}")
    whole = _text(skill, file) if file else f"Its folder is {skill.folder}\n\n{skill.instructions}"
    end = max(start, 0) + reading.chars
    more = f"\n[Go on with start={end}.]" * (end < len(whole))
    return Output(whole[max(start, 0) : end] + more)


def _text(skill: Skill, file: str) -> str:
    from orchestrator.config.front_matter import text_of

    # A skill that was written on Windows or macOS may name its files as only those find them.
    named = Path(file.replace("\\", "/"))
    if named.is_relative_to(skill.folder):
        named = named.relative_to(skill.folder)
    try:
        path = contain(skill.folder, str(in_any_case(skill.folder, named.as_posix())))
        text = text_of(path, _MAX_FILE_BYTES)
    except PathRefusedError:
        raise ToolError(f"{file} is outside the skill's folder, or may hold secrets.") from None
    except UsageError as error:
        inside = shortened(", ".join(listing(skill.folder)), 300)
        raise ToolError(f"{file}: {error}. The skill's folder has: {inside}") from None
    if is_private_key(text.encode(errors="replace")):
        raise ToolError(f"{file} is a private key.")
    return text
