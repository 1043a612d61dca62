import re
from uuid import UUID

import pytest

from airflow_provider_dts.cli.exporter import exporter_script
from airflow_provider_dts.cli.main import main
from airflow_provider_dts.formats.files import find_settings, package_files, read_package
from airflow_provider_dts.formats.passwords import remove_passwords
from airflow_provider_dts.scripting.objects.connections import ConnectionObject
from airflow_provider_dts.scripting.objects.package import PackageObject
from airflow_provider_dts.scripting.objects.steps import StepObject
from airflow_provider_dts.scripting.objects.tasks import TASK_OBJECTS
from tests.support.exports import (
    EVERYTHING,
    Vb,
    assignment,
    block,
    connection,
    export,
    pump,
    sql,
    task,
    transformation,
    variable,
)
from tests.support.needs import ROOT
from tests.support.old_server import MSDB, OldServer, live_package
from tests.support.packages import query, write
from tests.support.passwords import WITH_PASSWORD, WITHOUT_PASSWORD

# DTS has a value for these, where an export may leave them out.
COPY_OPTIONS = (
    "oCustomTask.CopyAllObjects = False\noCustomTask.ScriptOption = 1\noCustomTask.ScriptOptionEx = 16\n"
)
AWKWARD = export(
    variable("Empty text", ""),
    variable("Money", Vb("CCur(12.5)")),
    variable("Small", Vb("-1.5E-20")),
    variable("Moment", Vb("#12/31/1998 11:59:58 PM#")),
    variable("Ends", Vb('vbCr & "a""" & vbLf & vbLf & Chr(0) & vbCrLf')),
    variable("Wide", Vb("ChrW(20013)")),
    connection(),
    sql('say "it\'s"', "-- On Error Resume Next\n\n\tSELECT 'a\nb' _\n"),
)


def exported(tmp_path, text, **options):
    source = tmp_path / "source.bas"
    source.write_text(text, encoding="utf-8")
    server = OldServer({"Nightly": live_package(source)}, **options)
    assert server.export(tmp_path / "out") == 0, server.said
    return read_package(source), tmp_path / "out" / "Nightly.bas"


@pytest.mark.parametrize(
    "text",
    [
        EVERYTHING.replace("oCustomTask.CopyData", f"{COPY_OPTIONS}oCustomTask.CopyData"),
        AWKWARD,
        (ROOT / "docs/guide/example/Nightly.bas").read_text(),
    ],
    ids=["everything", "awkward", "guide"],
)
@pytest.mark.parametrize("locale", ["en-US", "de-DE"])
def test_a_package_comes_back_equal_but_for_its_passwords(tmp_path, text, locale):
    original, file = exported(tmp_path, text, locale=locale)
    remove_passwords(original)
    assert read_package(file).model_dump() == original.model_dump()
    assert b"hunter2" not in file.read_bytes().replace(b"\0", b"")


def test_each_property_that_the_model_keeps_is_exported():
    named = set(re.findall(r"\w+", exporter_script().lower()))
    for kind in (PackageObject, ConnectionObject, StepObject, *TASK_OBJECTS.values()):
        kept = {name for name, found in kind.table.items() if found.key not in ("", "password")}
        assert kept <= named, kind


def test_a_parent_that_ran_one_version_of_its_child_is_warned_of(tmp_path, capsys):
    text = export(task("child", "DTSExecutePackageTask", PackageName="Load", VersionID="{7}"))
    main(["check", str(exported(tmp_path, text)[1])])
    assert "ran the version {7} of its child" in capsys.readouterr().out


def test_the_script_empties_the_same_passwords_and_no_more(tmp_path):
    code = "\n".join([*WITH_PASSWORD, *WITHOUT_PASSWORD]).replace("\r", "")
    text = export(task("a", "DTSActiveScriptTask", ActiveXScript=code.replace("§", "hunter2")))
    package = read_package(exported(tmp_path, text)[1])
    assert package.steps["a"].script.code.splitlines() == code.replace("§", "").splitlines()
    report = (tmp_path / "out" / "export-report.txt").read_text()
    assert "Left out a password: Nightly, task a Task, in ActiveXScript." in report


def test_no_password_is_written_from_any_part_of_a_package(tmp_path):
    code = """Function Main()
        cn.Open "DSN=x;PWD=" & DTSGlobalVariables("Word").Value
        ftp.LogIn "me", "hunter2 again"
    End Function"""
    link = "Server=x;UID=sa;PWD=hunter2"
    targets = ["'Connections';'Shop';'Properties';'Password'", "Global Variables```Key```Properties```Value"]
    text = export(
        f'goPackage.Description = "Reads {link}"',
        *(variable(name, "hunter2") for name in ("Key", "Word", "FtpPwd")),
        variable("AdminPassword", "hunter2 again"),
        variable("Link", link),
        variable("Bypass", "yes"),
        connection("MSDASQL", {"Extended Properties": "PWD=hunter2"}, Name="Shop", ID=1, Password="hunter2"),
        task("script", "DTSActiveScriptTask", ActiveXScript=code),
        pump(
            "pump",
            transformation("Script", Text=f'cn.Open "{link}"'),
            block("oItem", "oCustomTask.Lookups", '"a"', {"ConnectionID": 1, "Query": f"SELECT '{link}'"}),
            SourceSQLStatement=f"SELECT * FROM OPENROWSET('MSDASQL', '{link}', 'SELECT 1')",
        ),
        task(
            "set",
            "DTSDynamicPropertiesTask",
            assignment(targets[0], 2, SourceGlobalVariable="Key"),
            *(assignment(target, 4, SourceConstantValue="hunter2") for target in targets),
        ),
        task("run", "DTSCreateProcessTask", ProcessCommandLine="bcp t out t.txt -Usa -Phunter2"),
        task("get", "DTSFTPTask", SourceSite="ftp://me:hunter2@example.com", SourcePassword="hunter2"),
        task(
            "child",
            "DTSExecutePackageTask",
            'oCustomTask.GlobalVariables.AddGlobalVariable "Pwd", "hunter2"',
            PackageName="Load",
        ),
        task("own", "Acme.Task", Link=link, ProxyPassword="hunter2"),
        f'goPackage.Steps("own").ActiveXScript = "cn.Open ""{link}"""',
    )
    original, file = exported(tmp_path, text)
    assert [each for each in file.parent.iterdir() if "hunter2" in each.read_text()] == []
    remove_passwords(original)
    package = read_package(file)
    assert package.model_dump(exclude={"globals"}) == original.model_dump(exclude={"globals"})
    assert [each.value for each in package.globals.values()] == [*[""] * 4, "Server=x;UID=sa;PWD=", "yes"]


@pytest.mark.parametrize("version", MSDB)
def test_a_server_with_its_jobs_and_settings_goes_past_what_cannot_be_opened(tmp_path, capsys, version):
    package = live_package(write(tmp_path / "source.bas", export(connection(), sql("a"))))
    job, friday = f"'{UUID(int=1)}'", "'s', 1, 32, 6, 1, 0, 16, 1, 20040101, 99991231, 60000, 235959, NULL"
    schedules = {
        2000: f"INSERT sysjobschedules VALUES (4, {job}, {friday})",
        2005: f"INSERT sysjobschedules VALUES (4, {job}) INSERT sysschedules VALUES (4, {friday})",
    }
    rows = rf"""
        INSERT sysoperators VALUES (7, 'Night shift', 'night@example.com', 1)
        INSERT sysjobs VALUES ({job}, N'Año''s end', 1, NULL, 1, 0, 2, 7, 0, 0, NULL)
        INSERT sysjobsteps VALUES
            ({job}, 2, 'Load', 'CmdExec', 'DTSRun /~Z0x5AB1 /P hunter2', NULL, 0, 1, 0, 2, 0, 3, 10),
            ({job}, 1, 'Note', 'TSQL', '-- C:\' + CHAR(10) + 'SELECT ''a''', 'shop', 0, 3, 0, 2, 0, 0, 0)
    """
    query(msdb := f"duckdb:///{tmp_path}/msdb.duckdb", f"{MSDB[version]} {rows} {schedules[version]}")
    registry = {"ACP": "1250", "StandardName": "Mitteleuropäische Zeit"}
    registry[r"\W. Europe Standard Time\Std"] = registry["StandardName"]
    packages = {"Locked": None, "Load": package, "a/b": package, "a:b": package, ".hidden": package}
    server, out = OldServer(packages, msdb, registry, locale="de-DE"), tmp_path / "out"
    assert server.export(out) == 1
    assert [file.stem for file in package_files(out)] == ["Load", "Package .hidden", "a_b (2)", "a_b"]
    assert "NOT SAVED: Locked. Access to package" in (out / "export-report.txt").read_text("utf-16")
    assert not re.search("hunter2|5AB1", (out / "jobs.sql").read_text("utf-16"))

    assert main(["import-jobs", str(out / "jobs.sql"), str(out)]) == 0
    assert "runs every month on the last Friday, at 06:00" in capsys.readouterr().out
    settings = find_settings(out)
    assert (settings.encoding, settings.locale, settings.timezone) == ("cp1250", "de-DE", "Europe/Berlin")
    assert (settings.sql_language, settings.children["{a:b}"]) == ("British", "a_b (2).bas")
    assert settings.addresses(settings.of("job_año_s_end").mail_on_failure) == ["night@example.com"]
    steps = read_package(out / "jobs" / "job_año_s_end.yaml").steps
    assert steps["Note"].execute_sql.sql == "-- C:\\\nSELECT 'a'"
    assert steps["Load"].execute_package.package == "Load"
    assert server.export(out) == 2 and "is not empty" in server.said[-1]


def test_a_folder_of_files_keeps_their_names_and_subfolders(tmp_path):
    package = live_package(write(tmp_path / "source.bas", export(connection(), sql("a"))))
    (tmp_path / "old" / "sub").mkdir(parents=True)
    for name, held in {"One.DTS": "A A", "sub/Two.dts": "A Locked B", "notes.txt": "A"}.items():
        write(tmp_path / "old" / name, held)
    server, out = OldServer({"A": package, "B": package, "Locked": None}), tmp_path / "out"
    assert server.export(out, f"/files:{tmp_path / 'old'}") == 1
    saved = [file.relative_to(out / "files").as_posix() for file in package_files(out)]
    assert saved == ["One.bas", "sub/Two - A.bas", "sub/Two - B.bas"]
    assert "Could not tell the timezone. Set it in dts-settings.yaml." in server.said


def test_the_script_is_plain_windows_text_and_no_package(tmp_path):
    assert main(["exporter", "-o", str(tmp_path / "export.vbs")]) == 0
    content = (tmp_path / "export.vbs").read_bytes()
    assert content.isascii() and content.count(b"\n") == content.count(b"\r\n")
    assert list(package_files(tmp_path)) == []
