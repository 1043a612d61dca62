import json
import logging
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_dts import Package, load_dags, run_package
from airflow_provider_dts import secrets as masking
from airflow_provider_dts.runtime.globals import Globals
from airflow_provider_dts.secrets import Secrets
from tests.support.packages import write
from tests.support.task_instance import TaskInstance


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Server=s; Uid = sa; Pwd = hunter2;", "Server=s; Uid = sa; Pwd = ***;"),
        ("Server=s;\r\nPassword='hunter2';", "Server=s;\r\nPassword=***;"),
        ("Connecting with Password=hunter2;Server=s", "Connecting with Password=***;Server=s"),
        ("SELECT 1 FROM logins WHERE password = hash", "SELECT 1 FROM logins WHERE password = hash"),
        ("Server=s;Password=ab?cd;Database=d", "Server=s;Password=***;Database=d"),
        ("postgresql://h/d?user=u&password=hunter2", "postgresql://h/d?user=u&password=***"),
        ("UPDATE logins SET password=? WHERE id=?", "UPDATE logins SET password=? WHERE id=?"),
    ],
)
def test_a_password_is_masked_whole_and_a_marker_is_not(text, shown):
    assert Globals(Package(name="p")).masked(text) == shown


def secrets_of(*texts):
    secrets = Secrets()
    for text in texts:
        secrets.add(text)
    return secrets


LONG = "Zq" + "abcdefghij" * 12
ECHOES = [
    repr,
    json.dumps,
    lambda text: repr(text.encode()),
    lambda text: f"{text[:80]!r}...",
    lambda text: repr(text[:5]),
    lambda text: f"Failing row contains (1, {text[:64]}...).",
    lambda text: "'{}'".format(text.replace("'", "''")),
    lambda text: repr("N'{}'".format(text.replace("'", "''"))[:40]),
    lambda text: f"https://host/{quote(text, safe='')}",
]


@given(st.text("ЖЯ#\\'\"]}.% \n\t", min_size=8, max_size=120).map("Ю{}Ю".format), st.sampled_from(ECHOES))
@settings(max_examples=400)
def test_no_cut_or_escaped_echo_of_a_secret_is_left(secret, echo):
    shown = secrets_of(secret).mask(f"It said {echo(secret)} and no more")
    assert shown.startswith("It said ")
    assert shown.endswith(" and no more")
    assert "***" in shown
    assert not re.search(r"[ЮЖЯ]|u04|xd0|%D0", shown)


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        (LONG, f"Truncated value: '{LONG[:5]}'.", "Truncated value: '***'."),
        (LONG, f"LINE 1: ...{LONG[20:50]}...", "LINE 1: ...***..."),
        (LONG, f"'{'x' * 76}{LONG[:4]}'...", f"'{'x' * 76}***'..."),
        ("ab'cdefgh", 'syntax error at or near "cdefgh"', 'syntax error at or near "***"'),
        ("MixedCase9", 'column "mixedcase9" does not exist', 'column "***" does not exist'),
        ("hunter22", "0x68756e7465723232 is too long", "0x*** is too long"),
        ("-----BEGIN\nMIIEvQIBAD\n-----END", "MIIEvQIBAD", "***"),
        ("warehouse2020", "The warehouse has no table.", "The warehouse has no table."),
        ("password1", "Column 'bypass' is wrong.", "Column 'bypass' is wrong."),
    ],
)
def test_an_excerpt_of_a_secret_is_masked_and_a_chance_likeness_is_not(secret, text, shown):
    assert secrets_of(secret).mask(text) == shown


def test_secrets_that_overlap_leave_no_part():
    assert secrets_of("abcdef", "defghi").mask("-abcdefghi-") == "-***-"


def test_only_the_password_of_a_connection_string_is_masked_by_itself():
    variables = Globals(Package(name="p"))
    variables.store("Link", "Data Source=SERVER01;Password=hunter2;Initial Catalog=warehouse")
    assert variables.masked("'SERVER01' refused 'hunt'...") == "'SERVER01' refused '***'..."


@pytest.mark.parametrize("secret", ["Zq\\word9", "Zq'wo\"rd9", LONG])
@pytest.mark.parametrize("column", ["varchar(5)", "int", "varchar(200) CHECK (x = 'other')"])
def test_a_rejected_secret_reaches_no_log_report_or_file(database_url, tmp_path, caplog, secret, column):
    caplog.set_level(logging.INFO)
    write(tmp_path / "dts-settings.yaml", "dts_settings: 1")
    package = write(
        tmp_path / "p.yaml",
        f"""
        dts: 1
        name: p
        globals: {{Pwd: ""}}
        connections: {{db: {{server: s}}}}
        steps:
          create:
            execute_sql: {{connection: db, sql: "CREATE TABLE t (x {column}) PRINT ?", parameters: [Pwd]}}
          load:
            after: create
            data_pump:
              source: db
              source_sql: SELECT CAST(? AS varchar(200)) AS x
              parameters: [Pwd]
              destination: db
              destination_table: t
              exception_file: {{path: errors.txt, errors: true, source_rows: true, destination_rows: true}}
        """,
    )
    report = run_package(package, connections={"db": database_url}, globals={"Pwd": secret})
    assert "Row 1" in report.steps["load"].error
    kept = [*tmp_path.glob("dts-rejects/*/*.csv"), tmp_path / "errors.txt.Source"]
    assert [b"***" in file.read_bytes() for file in kept] == [True, True]
    written = [file.read_text("latin-1") for file in [*kept, *tmp_path.glob("errors.txt*")]]
    assert "***" in caplog.messages or database_url.startswith("mssql")  # Its PRINT is not logged.
    assert "Zq" not in "".join([report.model_dump_json(), caplog.text, *written])


def test_listeners_hear_of_each_secret_once(monkeypatch):
    heard = []
    monkeypatch.setattr(masking, "listeners", {heard.append})
    secrets_of("hunter2", "hunter2", "no", "swordfish")
    assert heard == ["hunter2", "swordfish"]


def test_a_task_gives_its_secrets_to_airflows_masker(tmp_path, monkeypatch):
    from airflow.sdk.log import redact

    monkeypatch.setattr(masking, "listeners", set())
    code = """'def main(dts): dts.globals["Password"] = "set-by" + "-a-script"'"""
    steps = f"  s:\n    script: {{language: python, code: {code}}}"
    file = write(tmp_path / "p.yaml", f"dts: 1\nname: p\nsteps:\n{steps}")
    (dag,) = load_dags(file, one_task=True)
    assert redact("It is set-by-a-script.") == "It is set-by-a-script."
    TaskInstance(dag).execute(dag.task_ids[-1])
    assert redact("It is set-by-a-script.") == "It is ***."


def test_the_sql_that_sqlglot_quotes_in_a_warning_is_masked(caplog):
    import sqlglot

    (secrets := Secrets()).add("hunter2")
    with masking.masking_logs(secrets):
        sqlglot.parse("CALL log_in('hunter2')", "postgres")
    assert "log_in('***')" in caplog.text and "hunter2" not in caplog.text


def test_a_urls_password_is_masked_up_to_its_last_at_sign():
    assert secrets_of().mask("ftp://bob:p@ss@host/a@b failed") == "ftp://bob:***@host/a@b failed"
