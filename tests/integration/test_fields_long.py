"""Longer random histories of changes to struct fields."""

import pytest
from random_fields import History


@pytest.mark.parametrize("seed", range(10, 20))
def test_random_changes_agree_with_a_model(server, name, seed):
    History(server, name, seed).run(steps=50)
