from functools import partial

import pytest

from tests.support.proofs import with_pair


@pytest.fixture
def versions(tmp_path, home):
    return partial(with_pair, tmp_path / "project", home)
