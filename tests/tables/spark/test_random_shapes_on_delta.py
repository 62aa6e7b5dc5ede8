import os

import pytest

from tables.shapes import Pair

#: `LELY_SHAPES=0:40` tries more of them.
SEEDS = range(*map(int, os.environ.get("LELY_SHAPES", "0:2").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_change_converges_with_every_value_intact(lab, spark, seed):
    pair = Pair(seed)
    if "cluster_by" in pair.before:
        # Open-source Delta never partitions a table that has been clustered.
        pair.after.pop("partitioned_by", None)
    pair.write(lab, pair.before)
    lab.apply()
    lab.sql(pair.insert(spark.columns(f"{lab.schema}.t")))
    assert set(lab.rows("t")[1][1:]) == {None}
    pair.write(lab, pair.after)

    lab.apply()

    assert lab.rows("t") == pair.rows(spark.columns(f"{lab.schema}.t"))
