"""What a check's command starts, followed through package scripts, Makefiles and shell scripts."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from policies.errors import UsageError
from workers.checks.manifests import makefile, package_scripts, read_text

MAX_DEPTH = 5

_PACKAGE_MANAGERS = frozenset({"npm", "pnpm", "yarn", "bun"})
_MAKE = frozenset({"make", "gmake", "$(MAKE)"})
_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "source", "."})
_INTERPRETER = re.compile(r"(python[\d.]*|node|ruby|perl|php|tsx|ts-node|\$[({]?\w+[)}]?)$")
_PREFIX = re.compile(
    r"\w+=.*|-.*|\d+[sm]?|env|exec|time|timeout|nice|command|npx|bunx|cross-env|xvfb-run|c8|nyc"
    r"|if|then|else|do|while|!|\{"
)
_RUNNERS = frozenset({"uv run", "poetry run", "pdm run", "pipenv run", "pnpm exec", "bundle exec"})


@dataclass(frozen=True)
class Launch:
    words: tuple[str, ...]
    folder: str = ""
    direct: bool = True
    """Whether the check's own command line says it."""

    @property
    def program(self) -> str:
        """The program's bare name, or the module that `python -m` runs."""
        return self.module or posixpath.basename(self.words[0])

    @property
    def module(self) -> str:
        return self.value_of("-m") if _INTERPRETER.match(posixpath.basename(self.words[0])) else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]

    @property
    def script(self) -> str:
        """The path of the file that this runs, if it runs one."""
        name = ""
        if self.program in _MAKE:
            name = self.value_of("-f")
        elif self.program in _SHELLS or _INTERPRETER.match(self.program):
            inline = {"-c", "-e", "--check"} & set(self.words) and self.program not in _SHELLS
            name = "" if inline else next(iter(self.operands), "")
        elif "/" in self.words[0] and not self.module:
            name = self.words[0]
        return name and self.path(name)

    def value_of(self, flag: str) -> str:
        return self.words[self.words.index(flag) + 1] if flag in self.words[1:-1] else ""

    def path(self, name: str) -> str:
        """Where in the tree a name on this command line leads."""
        return posixpath.normpath(posixpath.join(self.folder, name))


def simple_commands(text: str, folder: str = "", *, direct: bool = True) -> Iterator[Launch]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        words: list[str] = []
        with suppress(ValueError):
            for word in [*lexer, ";"]:
                if word.strip(";&|"):
                    words.append(word)
                    continue
                bare, words = _bare(words), []
                if bare[:1] == ("cd",) and len(bare) == 2:
                    folder = posixpath.normpath(posixpath.join(folder, bare[1]))
                elif bare:
                    yield _in_its_folder(Launch(bare, folder, direct))


def launches(root: Path, command: str) -> list[Launch]:
    found: dict[Launch, None] = {}
    level = list(simple_commands(command))
    for _ in range(MAX_DEPTH):
        fresh = [one for one in level if one not in found]
        found |= dict.fromkeys(fresh)
        level = [
            inner
            for one in fresh
            for inner in simple_commands(_body(root, one), one.folder, direct=False)
        ]
    return list(found)


def makefile_of(root: Path, launch: Launch) -> str:
    """Empty, unless `launch` runs make inside the tree."""
    folder = (root / launch.folder).resolve()
    inside = launch.program in _MAKE and folder.is_relative_to(root.resolve())
    return makefile(folder, launch.value_of("-f")) if inside else ""


def is_shell_script(root: Path, path: str) -> bool:
    shebang = re.match(r"#!.*\b(ba|da|z)?sh\b", read_text(root, path))
    return path.endswith((".sh", ".bash")) or bool(shebang)


def _in_its_folder(launch: Launch) -> Launch:
    if launch.program not in _MAKE or not (folder := launch.value_of("-C")):
        return launch
    at = launch.words.index("-C")
    return Launch(launch.words[:at] + launch.words[at + 2 :], launch.path(folder), launch.direct)


def _bare(words: list[str]) -> tuple[str, ...]:
    words = [words[0].lstrip("(@"), *words[1:]] if words else words
    while words:
        if " ".join(words[:2]) in _RUNNERS:
            words = words[2:]
        elif not words[0] or _PREFIX.fullmatch(words[0]):
            words = words[1:]
        else:
            break
    return tuple(words)


def _body(root: Path, launch: Launch) -> str:
    """The commands that `launch` goes on to run, as far as the tree's files say."""
    folder = (root / launch.folder).resolve()
    if not folder.is_relative_to(root.resolve()):
        return ""
    if launch.program in _PACKAGE_MANAGERS:
        name = next((word for word in launch.operands if word not in ("run", "run-script")), "")
        with suppress(UsageError):
            scripts = package_scripts(folder)
            return "\n".join(scripts.get(hook + name, "") for hook in ("pre", "", "post"))
    if launch.program in _MAKE:
        named = (one for one in launch.operands if one != launch.value_of("-f") and "=" not in one)
        return _recipes(makefile_of(root, launch), list(named))
    if launch.program in _SHELLS and "-c" in launch.words:
        return next(iter(launch.operands), "")
    if launch.script and (launch.program in _SHELLS or is_shell_script(root, launch.script)):
        return read_text(root, launch.script)
    return ""


def _recipes(text: str, targets: list[str]) -> str:
    """The recipes of `targets` and of what they depend on, with plain variables filled in."""
    text = text.replace("\\\n", " ")
    values = dict(re.findall(r"^(\w+) *[:?]?= *(.*)$", text, re.MULTILINE))
    text = re.sub(r"\$[({](\w+)[)}]", lambda use: values.get(use[1], use[0]), text)
    rules = re.findall(r"^(\w[^:=\n]*)::?(?!=)(.*)((?:\n+\t.*)*)", text, re.MULTILINE)
    wanted = set(targets or (rules[0][0].split() if rules else ()))
    for _ in range(MAX_DEPTH):
        wanted |= {
            need
            for names, needs, _ in rules
            if wanted & set(names.split())
            for need in needs.split()
        }
    chosen = "\n".join(recipe for names, _, recipe in rules if wanted & set(names.split()))
    return re.sub(r"^\t[-@+]*", "", chosen, flags=re.MULTILINE)
