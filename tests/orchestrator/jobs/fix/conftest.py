import os
from pathlib import Path

import pytest

from tests.support.projects import CALC_PROJECT, our_python  # noqa: F401
from tests.support.workspace import make_repository


@pytest.fixture
def configure(home):
    """Writes the user's config. No test asks the real system to stay awake."""

    def write(fix="", more=""):
        Path(os.environ["GANGER_CONFIG"]).write_text(f"[fix]\nkeep_awake = false\n{fix}\n{more}\n")

    write()
    return write


@pytest.fixture
def project(tmp_path, monkeypatch, configure, our_python):  # noqa: F811
    """Makes a repository, by default one with a bug, the current folder."""
    # A search would mend these small bugs before the scripted model got to them.
    monkeypatch.setenv("GANGER_FIX__SEARCH_SECONDS", "0")

    def make(files=CALC_PROJECT):
        folder = make_repository(tmp_path / "project", files)
        monkeypatch.chdir(folder)
        return folder

    return make
