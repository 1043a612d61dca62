import random
import sys
from datetime import datetime
from decimal import Decimal

import duckdb
import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.checks.package import find_problems
from airflow_provider_dts.formats.files import package_files, read_package
from airflow_provider_dts.formats.vb.export import parse_export
from airflow_provider_dts.model.base import LoadError
from airflow_provider_dts.model.settings import Settings
from tests.support.exports import (
    EVERYTHING,
    FLAT,
    MAIN,
    SERVER,
    assignment,
    columns,
    connection,
    constraint,
    export,
    pump,
    sql,
    step,
    task,
    transformation,
)


@pytest.fixture
def load(tmp_path):
    return lambda text: parse_export(text.encode("cp1252"), tmp_path / "nightly.bas", Settings(), {})


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return parse_export(
        EVERYTHING.encode("cp1252"), tmp_path_factory.mktemp("vb") / "all.bas", Settings(), {}
    )


def written(part):
    return part.model_dump(exclude_defaults=True)


def line_of(text, piece):
    return text[: text.index(piece)].count("\n") + 1


def test_package_and_globals(everything):
    assert (everything.name, everything.isolation, everything.fail_on_error) == (
        "Nightly",
        "serializable",
        True,
    )
    assert {name: one.value for name, one in everything.globals.items()} == {
        "Year": 1998,
        "Code": "007",
        "Rate": 0.1,
        "Since": datetime(2001, 1, 2),
        "Blank": None,
    }
    assert written(everything.connections[everything.log_connection]) == {
        "server": "LOGS",
        "database": "msdb",
    }
    assert "hunter2" not in everything.model_dump_json()
    (problem,) = everything.origin.problems
    assert "TransformationSets" in problem.message


def test_connections(everything):
    found = {name: written(one) for name, one in everything.connections.items()}
    assert found["Shop"] == {"server": "OLDSQL", "database": "shop", "user": "sa", "provider": "SQLOLEDB"}
    assert (found["Feed"]["file"], found["Feed"]["header"]) == (r"C:\in\año.txt", False)
    assert found["Feed"]["text"] == {
        "delimiter": "\t",
        "qualifier": "",
        "skip_rows": 2,
        "encoding": "unicode",
    }
    assert found["Fixed"]["text"] == {"widths": [3, 4], "row_delimiter": "", "qualifier": ""}
    assert (found["Book"]["format"], found["Book"]["header"]) == ("excel", False)
    assert found["Host"] == {"server": "AS400", "user": "me", "provider": "MSDASQL", "native_sql": True}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "sql",
            {
                "connection": "Shop",
                "sql": "SELECT ?, 2\nFROM t",
                "parameters": ["Year"],
                "outputs": ["", "Two"],
            },
        ),
        ("rows", {"connection": "Shop", "sql": "SELECT 1", "rowset": "All", "timeout": 30}),
        ("script", {"code": MAIN}),
        (
            "bulk",
            {"connection": "Shop", "table": "t", "file": "x", "file_type": "widechar", "footer_rows": 0},
        ),
        (
            "child",
            {
                "package": "Other",
                "inner_globals": {"Share": Decimal("0.1")},
                "outer_globals": ["Year", "Code"],
            },
        ),
        ("process", {"command": "zip a", "success_code": 1, "timeout": 5}),
        ("mail", {"to": "a@example.com", "message": "Dear\r\nall"}),
        ("ftp", {"site": "old", "files": ["/pub/a.txt", "b"], "overwrite": False}),
        ("queue", {"prog_id": "DTSMessageQueueTask", "properties": {"QueuePath": "q", "TaskType": 1}}),
        ("cube", {"prog_id": "DTSOlapProcess.Task", "properties": {"TreeKey": "k"}}),
    ],
)
def test_tasks(everything, name, expected):
    assert written(everything.steps[name].task) == expected


def test_copy_objects_gets_connections_to_bind(everything):
    copy = everything.steps["objects"].task
    assert (copy.copy_data, written(copy.objects[0])) == ("append", {"name": "v", "type": "view"})
    assert everything.connections[copy.source].server == "A"
    assert everything.connections[copy.destination].database == "copy"


def test_transformations(everything):
    found = everything.steps["pump"].task
    assert found.columns == {"A": "a", "B": "b"}
    assert [
        (one.type, one.model_dump(exclude_defaults=True, exclude={"name", "type", "source", "destination"}))
        for one in found.transformations
    ] == [
        ("trim", {"leading": False, "case": "upper"}),
        ("middle", {"start": 2, "count": 3}),
        ("upper", {}),
        ("lower", {}),
        ("date_time", {"input_format": "dd MMMM", "names": {"month1_long": "enero"}}),
        ("read_file", {"folder": "in", "encoding": "oem", "error_if_missing": True}),
        ("write_file", {"name_column": "n", "if_exists": "append"}),
        ("script", {"code": MAIN, "phases": {"pre_source": "Main"}}),
        ("copy", {}),
    ]
    assert found.transformations[-1].destination == ["Y", "Z"]
    assert (found.source, found.first_row, found.lookups["price"].connection) == ("Feed", 2, "Host")
    assert (found.exception_file.source_rows, found.exception_file.overwrite) == (True, True)


def test_data_driven_query_and_workflow(everything):
    ddq = everything.steps["ddq"]
    assert (ddq.task.columns, ddq.task.queries["update"].parameters) == ("by_position", ["v", "k", "k"])
    assert ddq.workflow_script.code == MAIN
    assert [(one.step, one.on) for one in everything.steps["pump"].after] == [
        ("sql", "completion"),
        ("rows", "failure"),
    ]


def test_dynamic_properties(everything):
    assert [written(one) for one in everything.steps["dynamic"].task.assignments] == [
        {"target": "globals.Year", "from_query": {"connection": "Shop", "sql": "SELECT 1"}},
        {"target": "connections.Feed.file", "from_global": "Code"},
        {"target": "connections.Shop.password", "value": ""},
        {"target": "steps.mail.subject", "from_environment": "HOME"},
        {"target": "steps.sql.sql", "from_file": "q.sql"},
        {"target": "package.description", "from_ini": {"file": "a.ini", "section": "", "key": "k"}},
    ]


@pytest.mark.parametrize(
    ("properties", "keep_nulls", "all_or_nothing"),
    [
        ({}, False, True),
        ({"UseFastLoad": True, "FastLoadOptions": 3, "InsertCommitSize": 100}, True, False),
        ({"UseFastLoad": False, "FastLoadOptions": 2}, True, False),
        ({"DestinationConnectionID": 2}, True, False),
    ],
)
def test_fast_load_keeps_the_defaults_of_dts(load, properties, keep_nulls, all_or_nothing):
    access = connection("Microsoft.Jet.OLEDB.4.0", Name="Access", ID=2, DataSource="a.mdb")
    found = (
        load(export(connection(), access, pump("p", transformation("Copy"), **properties))).steps["p"].task
    )
    assert (found.keep_nulls, found.all_or_nothing, found.allow_truncation) == (
        keep_nulls,
        all_or_nothing,
        False,
    )


def test_a_text_destination_is_laid_out_by_its_definitions(load):
    definitions = columns("oCustomTask.DestinationColumnDefinitions", ["k", "v"])
    copy = pump("p", transformation("Copy"), *definitions, DestinationConnectionID=2)
    package = load(export(connection(), connection("DTSFlatFile", FLAT, Name="Out", ID=2), copy))
    assert package.connections["Out"].text.column_names == ["k", "v"]


def test_what_a_script_can_look_up_is_kept(load):
    script = task(
        "s",
        "DTSActiveScriptTask",
        ActiveXScript="x = DTSGlobalVariables.Parent.Tasks(1).CustomTask.Transformations(1)",
    )
    package = load(
        export(connection(**SERVER | {"ID": 4}), script, pump("p", transformation("Copy", "a", "b")))
    )
    found = package.steps["p"].task
    assert (found.name, found.transformations[0].name) == ("p Task", "DTSTransformation__1")
    assert package.connections["Shop"].id == 4


def test_long_lines_and_awkward_literals(load):
    text = "SELECT 'it''s', \"a\" _\n" + "x" * 600 + "\n\t-- End Sub"
    assert load(export(connection(), sql("[a].b$ \\ Paso", text))).steps["[a].b$ \\ Paso"].task.sql == text


def test_a_line_end_inside_a_sql_literal_stays_cr_lf(load):
    assert load(export(connection(), sql("s", "SELECT 'a\nb'"))).steps["s"].task.sql == "SELECT 'a\r\nb'"


def test_encodings(tmp_path):
    file = tmp_path / "a.bas"
    text = export(connection(), sql("新建包"))
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        file.write_bytes(text.encode(encoding))
        assert list(read_package(file).steps) == ["新建包"]
    file.write_bytes(text.replace("包", "丂").encode("gbk"))
    with pytest.raises(LoadError, match=r"a\.bas:\d+: The byte .* --encoding"):
        read_package(file)
    (tmp_path / "dts-settings.yaml").write_text("dts_settings: 1\nencoding: gbk")
    assert list(read_package(file).steps) == ["新建丂"]


@pytest.mark.parametrize(
    ("pieces", "message", "at"),
    [
        ([sql("a", ConnectionID=9)], "No connection has the ID 9", "ConnectionID = 9"),
        ([sql("a", CommandTimeout="soon")], "CommandTimeout: Type mismatch", '"soon"'),
        ([sql("a", "SELECT 1\n, ?")], "1 `?` marker", '"SELECT 1"'),
        ([sql("a"), constraint("a", "nobody")], "no step 'nobody'", "precedenceConstraints.New"),
        (
            [sql("a"), sql("b"), constraint("b", "a", 1, 4)],
            "cannot have the Value 4",
            "precedenceConstraints.New",
        ),
        ([sql("a"), sql("b", Name="a Task")], "two tasks named 'a Task'", None),
        (
            [task("a", "DTSDynamicPropertiesTask", assignment("globals.x", 2))],
            "does not name",
            "Assignments.New",
        ),
        ([step("a")], "adds no task 'a Task'", "Steps.New"),
        ([task("a", "DTSExecuteSQLTas")], "DTSExecuteSQLTas", "Tasks.New"),
        (
            [task("a", "DTSActiveScriptTask", ActiveXScript="Function Main\n\nx = (\nEnd Function")],
            "not valid VBScript",
            "x = (",
        ),
        (
            [sql("a"), "goPackage.Steps(1).IsPackageDSORowset = True"],
            "IsPackageDSORowset",
            "IsPackageDSORowset",
        ),
        ([pump("a", transformation("Copy", phases=5))], "only a script has phases", "TransformPhases"),
        ([pump("a", transformation("Copy", [""], ["b"]))], "only an Ordinal", "Transformations.New"),
        (
            [sql("a"), connection("DTSFlatFile", {"Column Delimiter": " " * 8}, ID=2)],
            "vbTab",
            "Column Delimiter",
        ),
        ([sql("a"), connection("SQLOLDB", ID=2)], "'SQLOLDB' is unknown", "SQLOLDB"),
        ([sql("a"), connection("IBMDA400", ID=1, Name="b")], "Two connections have the ID 1", None),
    ],
)
def test_problems_have_their_lines(load, pieces, message, at):
    text = export(connection(), *pieces)
    lines = [problem.line for problem in find_problems(load(text)) if message in problem.message]
    assert len(lines) == 1
    assert lines[0] == line_of(text, at) if at else lines[0]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("Do\nLoop", "endless loop"),
        ('Dim s\ns = "x"\nDo\ns = s & s\nLoop', "stopped"),
        ("Do\ngoPackage.Steps.Add goPackage.Steps.New\nLoop", "at most 5,000"),
        ('Open "x" For Output As #1', "not supported"),
        ('On Error Resume Next\ngoPackage.Nmae = "x"', "Did you mean 'Name'"),
        ('If True Then On Error Resume Next\ngoPackage.Nmae = "x"', "Did you mean 'Name'"),
        ("If Then", "not valid Visual Basic"),
    ],
)
def test_files_that_cannot_load(load, code, message):
    with pytest.raises(LoadError, match=message) as caught:
        load(export(connection(), sql("a"), code))
    assert caught.value.problems[0].line


def test_a_folder_yields_only_packages(tmp_path):
    (tmp_path / "helpers.bas").write_text("Sub Log(x)\nEnd Sub")
    (tmp_path / "logon.vbs").write_text('MsgBox "hello"')
    (tmp_path / "Load.BAS").write_text(export(sql("a")))
    (tmp_path / "dead.bas").write_text("'Set oStep = goPackage.Steps.New")
    assert [file.name for file in package_files(tmp_path)] == ["Load.BAS", "dead.bas"]
    with pytest.raises(LoadError, match="adds no step"):
        read_package(tmp_path / "dead.bas")


def test_an_export_runs_and_finds_its_child(tmp_path):
    copy = pump("copy", transformation("Copy", ["x"], ["y"]), DestinationConnectionID=2)
    (tmp_path / "child.bas").write_text(
        export(
            connection(),
            connection(**SERVER | {"ID": 2}),
            sql(
                "make",
                "CREATE TABLE a (x int)\nCREATE TABLE b (y int DEFAULT 9)\nINSERT a VALUES (1), (NULL)",
            ),
            copy,
            constraint("copy", "make", 0, 4),
        )
    )
    (tmp_path / "parent.bas").write_text(
        export(task("run", "DTSExecutePackageTask", FileName=r"D:\jobs\Child.dts"))
    )
    report = run_package(tmp_path / "parent.bas", servers={"OLDSQL": f"{tmp_path}/shop.duckdb"})
    assert report.steps["run"].error is None
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        assert database.sql("SELECT y FROM b ORDER BY y").fetchall() == [(1,), (9,)]


def test_loading_reaches_nothing_outside(load, tmp_path):
    reaching = f"""Dim files
    Set files = CreateObject("Scripting.FileSystemObject")
    files.CreateTextFile "{tmp_path}/made"
    CreateObject("WScript.Shell").Run "touch {tmp_path}/made"
    goPackage.SaveToStorageFile "{tmp_path}/made" """
    text = export(connection(), sql("a"), reaching)
    load(text)  # Imports are done after this.
    events, watching = [], [True]
    sys.addaudithook(
        lambda event, _: (
            watching and event.startswith(("open", "socket", "os.", "subprocess")) and events.append(event)
        )
    )
    try:
        package = load(text)
    finally:
        watching.clear()
    assert events == []
    assert [problem.message.split()[0] for problem in package.origin.problems] == [
        "Scripting.FileSystemObject.CreateTextFile",
        "WScript.Shell.Run",
    ]


def damaged(seed):
    chance = random.Random(seed)
    lines = EVERYTHING.split("\n")
    values = [
        "Nothing",
        "Null",
        "Empty",
        "-1",
        "1E300",
        '""',
        "goPackage",
        "Array(1)",
        "x",
        "oTask",
        "#1/1/100#",
    ]
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(lines)), chance.choice(lines)
        head = lines[at].partition(" = ")[0]
        lines[at] = chance.choice(
            [
                "",
                other,
                lines[at][: chance.randrange(40)],
                f"{head} = {other.partition(' = ')[2]}",
                *[f"{head} = {chance.choice(values)}"] * 4,
            ]
        )
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(25))
def test_damaged_exports_give_clear_errors(load, seed):
    try:
        problems = find_problems(load(damaged(seed)))
    except LoadError as error:
        problems = error.problems
    assert all(problem.file and problem.message for problem in problems)
