import pytest

from tables.shapes import Pair


@pytest.mark.parametrize("seed", range(8))
def test_any_change_converges_from_one_reviewed_plan_though_every_statement_fails(lab, seed):
    pair = Pair(seed)
    pair.write(lab, pair.before)
    lab.apply()
    pair.write(lab, pair.after)
    lab.options = {"check_order": seed % 3 == 0, "clone": seed % 4 == 0}

    assert lab.stumble("after" if seed % 2 else "before") > 0
