import os
import re
import tomllib
from pathlib import Path

import pytest

from orchestrator.config.layers import table_of
from orchestrator.config.loading import load_settings
from orchestrator.config.settings import Config
from tests.support.command_line import ganger


def uncommented(text, unset=None):
    """Every key is set as shown. Those without a default are left out, or set to `unset`."""
    text = re.sub(r"(?m)^# \[.*\n(#.*\n)*", "", text)
    text = re.sub(r'(?m)^# (\w+) = "?<\w+>"?$', rf"\1 = {unset}" if unset else "", text)
    return re.sub(r"(?m)^# ", "", text)


def assert_same_keys(table, model):
    assert table.keys() <= model.model_fields.keys()
    for key, field in model.model_fields.items():
        if below := table_of(model, key):
            assert_same_keys(table[key], below)
        else:
            assert key in table or field.get_default(call_default_factory=True) in ({}, ())


def test_it_has_every_key_with_its_real_default(shop):
    defaults = load_settings({"trust": True})
    assert ganger("init").out == f"Wrote {shop / 'ganger.toml'}.\n"
    assert load_settings({}).notices == ()
    assert load_settings({"trust": True}) == defaults

    text = (shop / "ganger.toml").read_text()
    table = tomllib.loads(uncommented(text, unset="0"))
    assert table.pop("version") == 1
    assert_same_keys(table, Config)
    assert "# [models.named.NAME]\n" in text
    assert "# [[hooks.before_tool]]\n" in text
    (shop / "ganger.toml").write_text(uncommented(text))
    assert load_settings({"trust": True}).model_dump() == defaults.model_dump()


def test_a_key_comes_with_its_meaning_its_range_and_its_need_of_trust(shop):
    text = ganger("init", "--print").out
    assert "at once. At least 1, at most 16. [trusted]\n# attempts = 1\n" in text
    assert 'One of: auto, lean, full.\n# toolset = "auto"\n' in text
    assert "a `url` to reach. [trusted]\n# [mcp.servers.NAME]\n" in text
    assert not (shop / "ganger.toml").exists()


def test_the_users_own_file_is_private(shop):
    file = Path(os.environ["GANGER_CONFIG"])
    assert ganger("init", "--user", "--json").json == {"file": str(file)}
    assert file.stat().st_mode & 0o077 == 0
    assert "[trusted]" not in file.read_text()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("ganger.toml", "max_steps = 3\n", "exists already"),
        ("pyproject.toml", "[tool.ganger]\nmax_steps = 3\n", "would hide the settings"),
    ],
)
def test_settings_are_neither_replaced_nor_hidden(shop, name, text, cause):
    (shop / name).write_text(text)
    ran = ganger("init")
    assert ran.code == 2 and cause in ran.err
    assert load_settings({}).max_steps == 3
