"""Which ganger this is, and where it keeps its state on this machine."""

import hashlib
import os
from functools import cache
from pathlib import Path

import platformdirs

import policies
import workers


def home_folder() -> Path:
    named = os.environ.get("GANGER_HOME")
    if named:
        return Path(os.path.expanduser(named)).absolute()
    return platformdirs.user_state_path("ganger")


def release() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("ganger")
    except PackageNotFoundError:
        return "not installed"


@cache
def build() -> str:
    """A digest of the code that actors run. Two checkouts can differ under one release number."""
    digest = hashlib.sha256()
    for package in (policies, workers):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:10]
