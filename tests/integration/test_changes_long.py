import pytest
from random_changes import History


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_copy_from_the_feed_equals_every_version_of_a_long_history(own_server, name, seed):
    History(own_server, name, seed).run(steps=500, kills=5)
