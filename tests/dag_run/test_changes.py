import json
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from airflow_provider_dts import DtsError
from airflow_provider_dts.api import deploy
from airflow_provider_dts.dag_run.changes import Baseline, Change, apply_changes
from airflow_provider_dts.dag_run.codec import decode, encode
from airflow_provider_dts.model.connection import Connection
from airflow_provider_dts.model.settings import Settings
from tests.support.packages import package_of, sql

scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.decimals(),
    st.text(),
    st.binary(),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),
    st.dates(),
    st.times().map(lambda moment: moment.replace(fold=0)),
    st.uuids(),
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.integers() | st.text(), inner), max_leaves=5
)


def through_json(value):
    return json.loads(json.dumps(value, allow_nan=False))


def new_run():
    package = package_of(
        {"load": sql("SELECT 1")}, globals={"Files": None, "Count": 1, "Password": "hunter2"}
    )
    return deploy(Settings()).new_run(package)


@given(values)
@example(datetime(9999, 12, 31, 23, 59, 59, 997000))
@example(Decimal("9" * 38))
@example(2**70)
def test_a_value_comes_back_exactly(value):
    assert repr(decode(through_json(encode(value)))) == repr(value)


def test_a_rowset_comes_back_with_its_types():
    rows = pa.table({"amount": pa.array([Decimal("1.50"), None], pa.decimal128(19, 4)), "name": ["", None]})
    assert decode(through_json(encode(rows))).equals(rows)


def test_changes_bring_another_copy_of_the_run_to_the_same_state():
    run, other = new_run(), new_run()
    run.globals["Files"] = ["a"]
    other.globals["Files"] = ["a"]
    baseline = Baseline(run)
    run.globals["Files"].append("b")
    run.globals["New"] = Decimal("1.10")
    del run.globals["Count"]
    run.package.max_concurrent_steps = 1
    run.package.connections["db"].database = "pubs"
    run.package.steps["load"].disabled = True
    run.package.steps["load"].task.parameters.append("New")

    changes = baseline.changes()
    apply_changes(other, [Change(*through_json(change)) for change in changes])

    assert len(changes) == 7
    assert (other.package, dict(other.globals)) == (run.package, dict(run.globals))


@pytest.mark.parametrize(
    "code",
    [
        "package.connections.get('db').database = 'pubs'",
        "[*package.connections.values()][0].database = 'pubs'",
        "dict(package.connections.items())['db'].database = 'pubs'",
        "{**package.connections}['db'].database = 'pubs'",
        "package.connections.copy()['db'].database = 'pubs'",
        "(package.connections | {})['db'].database = 'pubs'",
        "package.connections['db'] = Connection(database='pubs')",
        "package.connections = {'db': Connection(database='pubs')}",
        "package.name = package.name; package.connections['db'].database = 'pubs'",
        "db = package.connections.pop('db'); db.database = 'pubs'; package.connections['db'] = db",
        "package.connections = package.model_copy(deep=True).connections\n"
        "package.connections['db'].database = 'pubs'",
        "package.connections.setdefault('db', Connection()).database = 'pubs'",
        "package.connections = package.connections; package.connections['db'].database = 'pubs'",
    ],
)
def test_a_change_is_found_however_a_script_reaches_the_part(code):
    run = new_run()
    baseline = Baseline(run)
    exec(code, {"package": run.package, "Connection": Connection})
    assert baseline.changes() == [Change(("connections", "db", "database"), encode("pubs"))]


def test_whatever_holds_a_secret_is_marked():
    run = new_run()
    baseline = Baseline(run)
    run.globals.update(Password='n"ew-é', Plain="x", Line='pwd=n"ew-é;', Files=["hunter2"])
    run.package.steps["load"].task.sql = "EXEC login 'hunter2'"
    secret = {change.key[-1] for change in baseline.changes() if change.secret}
    assert secret == {"Password", "Line", "Files", "sql"}


def test_a_value_that_cannot_travel_is_refused_with_its_globals_name():
    run = new_run()
    baseline = Baseline(run)
    run.globals["Handle"] = object()
    with pytest.raises(DtsError, match=r"'Handle'.*same `group`"):
        baseline.changes()
