from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_dts.cli.main import main
from airflow_provider_dts.formats.files import read_package
from airflow_provider_dts.formats.yaml_document import parse_document
from airflow_provider_dts.formats.yaml_writer import package_yaml
from airflow_provider_dts.model.base import LoadError
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.secrets.removal import without_passwords
from tests.support.exports import EVERYTHING, Vb, connection, export, sql, task, variable
from tests.support.passwords import WITH_PASSWORD, WITHOUT_PASSWORD

FOODMART = Path(__file__).parents[2] / "dags" / "foodmart"


@pytest.fixture
def convert(tmp_path):
    def convert(text, *options):
        (tmp_path / "a.bas").write_text(text, encoding="cp1252")
        return main(["convert", str(tmp_path / "a.bas"), "-o", str(tmp_path / "a.yaml"), *options])

    return convert


def reloaded(package):
    return parse_document(Package, package_yaml(package).encode(), Path("a.yaml"))


def test_it_loads_to_the_same_package_and_reads_well(convert, tmp_path):
    assert convert(EVERYTHING) == 0
    assert read_package(tmp_path / "a.yaml") == read_package(tmp_path / "a.bas")
    text = (tmp_path / "a.yaml").read_text(encoding="utf-8")
    for piece in (
        "globals:\n  Year: 1998\n  Code: '007'\n",
        "    file: C:\\in\\año.txt\n",
        "\n\n  rows:\n    after: sql\n",
        "    after: [sql, rows]\n",
        "    after:\n      sql: completion\n      rows: failure\n",
        "      columns:\n        A: a\n        B: b\n",
        "      code: |-\n        Function Main()\n        \tMain = DTSTaskExecResult_Success \n",
    ):
        assert piece in text
    assert "disabled" not in text


@pytest.mark.parametrize("name", ["create_foodmart.yaml", "load_foodmart.yaml"])
def test_foodmart_survives(name):
    package = read_package(FOODMART / name)
    assert reloaded(package) == package


AWKWARD = st.lists(
    st.sampled_from(
        [*" \t\n\r#:-'\"\\é\x85\0a1", "null", "true", "1.50", "2001-01-02", "...", "---", "\u2028"]
    ),
    max_size=6,
).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    AWKWARD, AWKWARD, st.one_of(AWKWARD, st.integers(), st.floats(allow_nan=False), st.datetimes(), st.none())
)
def test_any_text_survives(name, text, value):
    step = {"description": text, "after": [name], "execute_sql": {"connection": name, "sql": text}}
    last = {"execute_package": {"inner_globals": {name: text}, "outer_globals": [text]}}
    package = Package(name="p", description=text, globals={name: value}, steps={name: step, "z": last})
    assert reloaded(package) == package


@pytest.mark.parametrize("password", ["hunter2", "p@ss#1"])
def test_passwords_in_text_are_emptied(password):
    cleaned = [without_passwords(line.replace("§", password)) for line in WITH_PASSWORD]
    assert cleaned == [line.replace("§", "") for line in WITH_PASSWORD]


def test_other_code_is_left_alone():
    assert [without_passwords(line) for line in WITHOUT_PASSWORD] == WITHOUT_PASSWORD


def test_no_password_is_written_and_each_is_reported(convert, tmp_path, capsys):
    code = 'Function Main\nx.Open "DSN=a;PWD=first1"\nx.LogIn "second2"\nEnd Function'
    text = export(
        variable("FtpPassword", "second2"),
        variable("Link", "Server=a;Password=third3"),
        task("s", "DTSActiveScriptTask", ActiveXScript=code),
    )
    assert convert(text) == 0
    shown = capsys.readouterr().err
    assert shown.count("A password in") == 4
    for secret in ("first1", "second2", "third3"):
        assert secret not in (tmp_path / "a.yaml").read_text() + shown


def test_nothing_is_written_unless_all_is(convert, tmp_path):
    (tmp_path / "a.yaml").write_text("kept")
    text = export(connection(), sql("a", Vb("query")))
    assert convert(text) == 2
    assert convert(text, "--set", "query=SELECT 1", "--set", "typo=1") == 2
    assert (tmp_path / "a.yaml").read_text() == "kept"
    assert convert(text, "--set", "query=SELECT 1") == 0
    (tmp_path / "folder.yaml").mkdir()
    for output in ("a.yaml", "a.bas", "folder.yaml", "no/b.yaml"):
        assert main(["convert", str(tmp_path / "a.yaml"), "-o", str(tmp_path / output)]) == 2
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.bas", "a.yaml", "folder.yaml"]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("transformations: [{type: trimm}]", "`type` cannot be 'trimm'. Did you mean 'trim'?"),
        ("transformations: [{source: a}]", "Item 1 of `transformations` needs a `type`: one of copy, script"),
        ("transformations: [copy]", "Item 1 of `transformations` must be a mapping"),
        ("transformations: [{type: trim, leadin: true}]", "Unknown key 'leadin'. Did you mean 'leading'?"),
        ("transformations: [{type: middle, start: 0}]", "`start` must be more than 0."),
        ("transformations: [{type: script}]", "The key `code` is missing."),
        (
            "transformations: [{type: script, code: x, phases: {presource: f}}]",
            "in `phases`. Did you mean 'pre_source'?",
        ),
        ("lookups: {a: {connection: c, sqll: x}}", "Did you mean 'sql'?"),
        ("queries: {updat: {sql: x}}", "Unknown key 'updat' in `queries`. Did you mean 'update'?"),
        ("dispatch: {column: a, values: {D: skp}}", "`D` cannot be 'skp'. Did you mean 'skip'?"),
        ("exception_file: {path: a, overwrit: true}", "Did you mean 'overwrite'?"),
        ("columns: [a, b]", "must be by_name or by_position or a mapping"),
        ("columns: {a: [b]}", "`a` must be text"),
    ],
)
def test_mistakes_in_nested_yaml_are_explained(written, message):
    text = "dts: 1\nname: p\nsteps:\n  s:\n    data_driven_query:\n"
    text += f"      source: a\n      destination: b\n      {written}"
    with pytest.raises(LoadError) as caught:
        parse_document(Package, text.encode(), Path("a.yaml"))
    (problem,) = caught.value.problems
    assert message in problem.message
    assert (problem.line, problem.step) == (8, "s")
