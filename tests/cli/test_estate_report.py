"""The report on a folder, as JSON and as a page."""

import json
from html.parser import HTMLParser

import pytest

from airflow_provider_dts.cli.main import main
from tests.support.checking import package_file, script, sql
from tests.support.packages import write

MARKUP = "</script><img src=x>&amp;"
FILES = {
    "dts-settings.yaml": """
        dts_settings: 1
        servers: {OLD: duckdb:///old.duckdb}
        packages: {master: {schedule: 0 2 * * *}}
    """,
    "master.yaml": """
        dts: 1
        name: Master
        steps:
          a: {execute_package: {package: load}}
          b: {execute_package: {package: master}}
    """,
    "load.yaml": r"""
        dts: 1
        name: Load
        connections: {db: {server: OLD, database: old}, feed: {file: 'D:\in\a.csv'}}
        steps:
          copy: {data_pump: {source: feed, source_table: a, destination: db, destination_table: stage}}
          sum: {execute_sql: {connection: db, sql: "INSERT total SELECT STDEV_X(a) FROM Stage EXEC usp_done"}}
    """,
    "odd.yaml": f"""
        dts: 1
        name: '{MARKUP}'
        description: '{MARKUP}'
        connections: {{db: {{server: '{MARKUP}'}}}}
        steps: {{'{MARKUP}': {{execute_sql: {{connection: db, sql: 'DELETE [{MARKUP}]'}}}}}}
    """,
    "broken.yaml": "dts: 1\nname: [",
}


@pytest.fixture
def facts(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        write(tmp_path / name, text)
    assert main(["check", ".", "--json", "--html", "report.html"]) == 1
    return json.loads(capsys.readouterr().out)


def test_the_json_has_verdicts_causes_calls_resources_and_schedules(facts):
    broken, load, master, odd = facts["packages"]
    verdicts = [each["verdict"] for each in (broken, load, master, odd)]
    assert verdicts == ["cannot_run"] * 3 + ["needs_bindings"]
    assert (master["calls"], load["called_by"]) == (["load.yaml", "master.yaml"], ["master.yaml"])
    assert master["schedules"] == ["0 2 * * *"]
    assert [len(each["packages"]) for each in facts["causes"][:3]] == [2, 2, 1]
    assert facts["causes"][1]["packages"] == ["load.yaml", "master.yaml"]
    assert "STDEV_X" in facts["causes"][1]["cause"]
    found = {each["name"]: each["packages"] for each in facts["resources"]}
    assert found["old.dbo.stage"] == {"writes": ["load.yaml"], "reads": ["load.yaml"]}
    assert found["old.dbo.usp_done"] == {"calls": ["load.yaml"]}
    assert found[r"D:\in\a.csv"] == {"reads": ["load.yaml"]}


def test_the_page_links_only_within_itself_and_shows_markup_as_text(facts, tmp_path):
    tags, texts = [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes)))

        def handle_data(self, text):
            texts.append(text)

    Reader().feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    names = [tag for tag, _ in tags]
    assert (names.count("script"), names.count("img"), texts.count(MARKUP) > 1) == (1, 0, True)
    ids = {f"#{each['id']}" for _, each in tags if "id" in each}
    assert {each["href"] for _, each in tags if "href" in each} <= ids | {"data:,"}
    assert not any("src" in each for _, each in tags)
    assert all(cause["cause"] in texts for cause in facts["causes"])


def test_init_adds_what_the_settings_lack_and_keeps_the_rest(tmp_path):
    text = """
        dts: 1
        name: P
        connections: {a: {server: OLD}, b: {server: HR}}
        steps:
          get: {ftp: {site: 'ftp://me:hunter2@ftp.example.com/in', files: a, destination: .}}
          ask: {execute_sql: {connection: b, sql: SELECT 1}}
          tell: {send_mail: {to: a@example.com}}
    """
    write(tmp_path / "p.yaml", text)
    own = "dts_settings: 1\r\nservers:\r\n  OLD: old  # Mine.\r\nlocale: en-GB"
    (settings := tmp_path / "dts-settings.yaml").write_bytes(own.encode())
    for _ in range(2):
        assert main(["init", str(tmp_path)]) == 0
    lines = settings.read_text().splitlines()
    assert [line for line in lines if line in own.split("\r\n")] == own.split("\r\n")
    added = [line.split()[1] for line in lines if line.startswith("  # ")]
    assert added == ["HR:", "'ftp.example.com':", "mail:"]


def test_no_password_that_a_package_spells_out_reaches_the_report(tmp_path, duckdb_url, capsys):
    package_file(tmp_path, [sql("SELECT CAST('marked-1' AS datetime)")], "child", globals={"Pwd": "marked-1"})
    steps = [
        {"execute_package": {"package": "child"}},
        sql("DECLARE @password char SET @password = 'marked-2' COLLATE Other AT TIME ZONE 'UTC'"),
        {
            "dynamic_properties": {
                "assignments": [{"target": "connections.db.password", "value": r"C:\marked-3"}]
            }
        },
        script(r'CreateObject("Scripting.FileSystemObject").GetFile "C:\LOAD.EXE /P marked-4"'),
        script(r'CreateObject("Scripting.FileSystemObject").GetFile "C:\Sales -final.xls"'),
    ]
    file = package_file(tmp_path, steps, description="Log in with UID=a;PWD=marked-5;")
    page = tmp_path / "a.html"
    main(["check", str(file), "--json", "--html", str(page), "--server", f"OLD={duckdb_url}"])
    for shown in (capsys.readouterr().out, page.read_text()):
        assert ("marked" in shown, shown.count("***") > 3, "LOAD.EXE" in shown) == (False, True, True)
        assert "Sales -final.xls" in shown
