"""What only a real engine can show: what becomes of values."""

import pytest

from lely.errors import LelyError


def test_no_cast_cuts_or_rounds_a_value_and_a_null_struct_stays_null(lab):
    kinds = {"a": "array<struct<n:double>>", "b": "string", "s": "struct<t:varchar(3),n:int>"}

    def write(**changed):
        listed = (f"{{name: {name}, type: '{kind}'}}" for name, kind in (kinds | changed).items())
        lab.spec("t", f"columns: [{', '.join(listed)}]")

    write()
    lab.apply()
    lab.sql(
        "INSERT INTO $S.t SELECT array(named_struct('n', 1.5D)) AS a, '1.55' AS b, "
        "CAST(NULL AS STRUCT<t: STRING, n: INT>) AS s"
    )
    before = lab.rows("t")
    assert before[0][2] is None

    for lossy in ({"a": "array<struct<n:int>>"}, {"b": "varchar(3)"}, {"b": "decimal(4,1)"}):
        write(**lossy)
        with pytest.raises(LelyError, match="would be rounded or cut"):
            lab.apply()
    write(s="struct<n:string,t:varchar(9)>")
    lab.apply()

    assert lab.rows("t") == before


def test_a_comment_in_a_comment_ends_where_spark_ends_it(lab):
    columns = "columns:\n  - {name: id, type: int}\n"
    lab.spec("t", columns)
    lab.apply()
    lab.sql("INSERT INTO $S.t VALUES (1)")

    using = "id /* it's /* (; */ off /*+ */ + 1"
    lab.spec("t", columns + f'  - {{name: n, type: int, using: "{using}"}}')
    lab.apply()

    assert [tuple(map(str, row)) for row in lab.rows("t")] == [("1", "2")]


def test_a_default_a_check_and_every_type_of_seed_cell_converge(lab):
    lab.spec(
        "t",
        """
        columns:
          - {name: n, type: tinyint}
          - {name: at, type: timestamp, default: current_timestamp()}
          - {name: day, type: date}
          - {name: fare, type: "decimal(4,2)"}
          - {name: ok, type: boolean}
          - {name: ratio, type: float}
        constraints: [{check: {name: Sane, expression: "n != 0 and (fare between -1 and 9.5)"}}]
        seed:
          - {n: -128, at: "2026-01-31T10:00:00+01:00", day: 2026-01-31, fare: 1.5, ok: no,
             ratio: -inf}
        """,
    )

    lab.apply()

    cells = "n, string(at), string(day), string(fare), ok, string(ratio)"
    assert lab.rows("t", cells) == [
        (-128, "2026-01-31 09:00:00", "2026-01-31", "1.50", False, "-Infinity")
    ]


def test_what_delta_spells_its_own_way_is_not_planned_again(lab):
    spec = """
    columns:
      - {name: s, type: "struct<a:int>"}
      - {name: two words, type: int}
      - {name: a.b, type: int}
    properties: {delta.enablechangedatafeed: "true"}
    cluster_by: [%s]
    """
    for keys in ("S.a, two words", "a.b"):
        lab.spec("t", spec % keys)

        assert lab.apply().changes


def test_a_masked_column_is_filled_only_by_an_identity_that_sees_through_the_mask(lab):
    lab.spec("t", "columns: [{name: a, type: string}]")
    lab.apply()
    lab.sql("INSERT INTO $S.t VALUES ('x')")
    masked = "{name: b, type: string, using: a, mask: $S.hide}"
    lab.spec("t", f"columns: [{{name: a, type: string}}, {masked}]")
    function = "parameters: [{name: v, type: string}]\nreturns: string\nbody: %s"
    lab.spec("hide", function % "repeat('*', 3)", "function")
    with pytest.raises(LelyError, match="the mask hides b"):
        lab.apply()

    lab.spec("hide", function % "v", "function")
    lab.apply()

    assert lab.rows("t") == [("x", "x")]
