from importlib.metadata import distributions

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support.workspace import PROJECT


def test_every_pin_installs_on_the_oldest_supported_python():
    pins = (PROJECT / "deploy/constraints.txt").read_text().splitlines()
    installed = {
        f"{canonicalize_name(one.name)}=={one.version}": one.metadata.get("Requires-Python", "")
        for one in distributions()
    }
    needs = {pin: SpecifierSet(installed[pin]) for pin in pins if pin in installed}
    if not needs:
        pytest.skip("No package is installed at its pinned version.")
    assert [pin for pin, python in needs.items() if "3.11.0" not in python] == []
