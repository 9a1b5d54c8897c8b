"""The tables that tools read. They travel to actors, so they never hold a key."""

from typing import Annotated

from pydantic import AfterValidator, Field

from policies.options.browser import BrowserOptions
from policies.options.checks import CheckOptions
from policies.options.hooks import HookOptions
from policies.options.index import IndexOptions
from policies.options.savers import SaverOptions
from policies.options.section import Harmless, Section
from policies.options.shell import ShellOptions
from policies.options.trees import TreeOptions
from policies.options.web import WebOptions


def _known_encoding(name: str) -> str:
    import chardet

    chardet.detect(b"", include_encodings=[name, "utf-8"], no_match_encoding=name)
    return name


class ToolOptions(Section):
    no_sandbox: bool = False
    encoding: Annotated[Annotated[str, AfterValidator(_known_encoding)] | None, Harmless] = None
    """Of the files that are not Unicode. Unset, each one's is guessed."""
    shell: ShellOptions = Field(default_factory=ShellOptions)
    checks: CheckOptions = Field(default_factory=CheckOptions)
    trees: TreeOptions = Field(default_factory=TreeOptions)
    web: WebOptions = Field(default_factory=WebOptions)
    browser: BrowserOptions = Field(default_factory=BrowserOptions)
    index: IndexOptions = Field(default_factory=IndexOptions)
    hooks: HookOptions = Field(default_factory=HookOptions)
    savers: SaverOptions = Field(default_factory=SaverOptions)
