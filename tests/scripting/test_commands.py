"""Command lines and batch files, through Execute Process and WScript.Shell."""

import re
import sys

import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.checks.commands import command_problems
from airflow_provider_dts.deploy import deploy
from airflow_provider_dts.formats.files import find_settings
from airflow_provider_dts.model.base import Origin
from tests.support.scripts import package_of, vbscript

CHILD = """dts: 1
name: Load the day
globals: {Day: {type: string, value: none}}
steps:
  save:
    script:
      language: python
      code: |
        def main(dts):
            assert dts.globals["Day"] != "bad"
            dts.path("D:/day.txt").write_text(dts.globals["Day"])
"""


class Machine:
    """A drive D:, and a folder of packages beside it."""

    def __init__(self, folder):
        self.drive, self.packages = folder / "d", folder / "packages"
        self.drive.mkdir()
        self.packages.mkdir()
        (self.packages / "p.yaml").touch()
        self.settings()

    def settings(self, text=""):
        (self.packages / "dts-settings.yaml").write_text(f"dts_settings: 1\npaths: {{'D:': ../d}}\n{text}")

    def make(self, files):
        for name, text in files.items():
            (self.drive / name).parent.mkdir(parents=True, exist_ok=True)
            (self.drive / name).write_bytes(text.encode("cp1252"))

    def files(self):
        found = (each for each in self.drive.rglob("*") if each.is_file() and each.suffix != ".bat")
        return {str(each.relative_to(self.drive)): each.read_bytes().decode("cp1252") for each in found}

    def package(self, step, **fields):
        package = package_of(step, **fields)
        package.read_from(Origin(self.packages / "p.yaml"))
        return package

    def run(self, command, *values, **fields):
        given = {f"g{number}": {"value": value} for number, value in enumerate(values)}
        step = {"execute_process": {"command": command, "parameters": list(given), **fields}}
        return run_package(self.package(step, globals=given)).steps["s1"]

    def problems(self, step):
        found = command_problems(self.package(step), deploy(find_settings(self.packages)))
        return [(each.severity, each.message) for each in found]

    def batch(self, text, arguments="", *values):
        self.make({"my jobs/run.bat": text.replace("\n", "\r\n")})
        return self.run(rf"D:\my jobs\run.bat {arguments}", *values)

    def printed(self, text, arguments="", *values):
        self.make({"my jobs/run.bat": text.replace("\n", "\r\n")})
        assert self.run(rf'cmd /c "D:\my jobs\run.bat" {arguments} >D:\printed', *values).error is None
        return self.files()["printed"].split("\r\n")[:-1]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


START = {"in/a.txt": "A", "in/B.TXT": "B\x1a", "in/sub/c.csv": "C", "out/a.txt": "old"}


@pytest.mark.parametrize(
    ("line", "made", "gone"),
    [
        (r"copy /Y d:\IN\*.txt D:\out", {"out/a.txt": "A", "out/B.TXT": "B\x1a"}, ""),
        (r'copy "D:\in\a.txt" "D:\out\new name.txt"', {"out/new name.txt": "A"}, ""),
        (r"copy D:\in\b.txt + D:\in\a.txt D:\all", {"all": "BA"}, ""),
        (r"copy /b D:\in\*.txt D:\all", {"all": "AB\x1a"}, ""),
        (r"copy D:\out\a.txt+D:\in\a.txt", {"out/a.txt": "oldA"}, ""),
        (r"copy D:\in\*.txt D:\out\*.bak", {"out/a.bak": "A", "out/B.bak": "B\x1a"}, ""),
        (r"copy nul D:\flag & type nul>D:\out\a.txt", {"flag": "", "out/a.txt": ""}, ""),
        (r"cd /d D:\in & copy a.txt nul", {}, ""),
        (r"move D:\in\*.* D:\out", {"out/a.txt": "A", "out/B.TXT": "B\x1a"}, "in/a.txt in/B.TXT"),
        (r"move D:\in\sub D:\out", {"out/sub/c.csv": "C"}, "in/sub/c.csv"),
        (r"ren D:\in\*.txt *.old", {"in/a.old": "A", "in/B.old": "B\x1a"}, "in/a.txt in/B.TXT"),
        (r"rename D:\in\sub other", {"in/other/c.csv": "C"}, "in/sub/c.csv"),
        (r"del /q D:\in\*.txt D:\nothing.txt", {}, "in/a.txt in/B.TXT"),
        (r"del /s/q D:\a.txt", {}, "in/a.txt out/a.txt"),
        (r"echo y| del D:\in", {}, "in/a.txt in/B.TXT"),
        (r"rd /s /q D:\in", {}, "in/a.txt in/B.TXT in/sub/c.csv"),
        (r"md D:\x\y && cd /d D:\x\y && echo. >é.txt", {"x/y/é.txt": " \r\n"}, ""),
        (r"echo 1>D:\New&echo.2>>D:\NEW&ren D:\new nEw&echo.3>>D:\neW", {"nEw": "2\r\n3\r\n"}, ""),
        (r"type D:\in\a.txt >> D:\out\a.txt", {"out/a.txt": "oldA"}, ""),
        (r"xcopy D:\in D:\x /si /y", {"x/a.txt": "A", "x/B.TXT": "B\x1a", "x/sub/c.csv": "C"}, ""),
        (r"cd D:\out & xcopy ..\in\\*.csv D:\x /s", {"x/sub/c.csv": "C"}, ""),
        (r"copy D:\in\a.txt/b+D:\in\b.txt/B D:\ab", {"ab": "AB\x1a"}, ""),
        (r"del D:\in\*.csv/s/q", {}, "in/sub/c.csv"),
        (r"dir /b /a-d D:\in > D:\list", {"list": "a.txt\r\nB.TXT\r\n"}, ""),
        (r"if exist D:\in\*.csv (del D:\in\a.txt) else del D:\out\a.txt", {}, "out/a.txt"),
        (r"copy D:\no D:\x 2>nul || echo a^&b 1>D:\x", {"x": "a&b \r\n"}, ""),
        (r'"for %f in (D:\in\*.txt) do @echo %~nf>>D:\x"', {"x": "a\r\nB\r\n"}, ""),
    ],
)
def test_file_commands(machine, line, made, gone):
    machine.make(START)
    assert machine.run(f"cmd.exe /c {line}").error is None
    assert machine.files() == {name: START[name] for name in START if name not in gone.split()} | made


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (r"copy D:\no.txt D:\out", r"copy: File not found: D:\no.txt"),
        (r"move D:\in\*.txt D:\nowhere", "move: Path not found"),
        (r"ren D:\in\a.txt b.txt", "ren: File already exists"),
        (r"rd D:\in", "not empty"),
        (r"rd /s /q D:\ ", "is a drive"),
        (r"del Q:\x", "is not mapped"),
        ("del D:\\in\\", "Look for an empty variable"),
        (r"del \*.*", "has no drive"),
        (r"cd D:\gone & del *.*", r"wrong folder, as there is no D:\gone"),
        (r"cd D:\gone & move D:\in\a.txt", "wrong folder"),
        (r"cd D:\gone & copy D:\in\a.txt b.txt", "wrong folder"),
        (r"copy D:\in\a.txt D:\gone\ & del D:\in\a.txt", "Nothing is deleted after a failure"),
        (r"xcopy D:\in\no.txt D:\out & rd /s /q D:\in", "Nothing is deleted after a failure"),
        ("del *.*", "may be a package, a DAG file or the settings"),
        (r"move dts-*.* D:\out", "may be a package"),
        ("ren p.* q.*", "may be a package"),
        ("rd /s /q .", "holds the package"),
        ("rd /s /q ..", "holds the package"),
        (r"del D:\in\a.txt & del /p D:\x", "`del /p` is not supported"),
        (r"del D:\in\a.txt & findstr a D:\x", "`findstr` is part of Windows"),
        ("echo %date%", "Set `locale`"),
        ("no-such-program", "add `no-such-program: COMMAND` under `programs:`"),
        ("(" * 100, "nested over"),
        ("exit 3", "exit code 3"),
    ],
)
def test_a_failure_names_its_cause_and_changes_nothing(machine, line, message):
    machine.make(START)
    assert message in machine.run(f"%COMSPEC% /c {line}").error
    assert machine.files() == START
    assert len(list(machine.packages.iterdir())) == 2


def test_a_batch_file(machine):
    machine.make({"list.csv": "; note\r\nx,1,a & b,c\r\n\r\ny,2\r\n", "my jobs/other.bat": "echo other %1"})
    text = r"""@echo off
        :: 100% (a remark) > nothing
        setlocal EnableDelayedExpansion
        set "Name=%~n1" & set Empty=
        echo %0 %~x1 %~dp1 %2 [%3%Empty%] 5%%
        set text=Hello World
        echo %TEXT:~0,4%%text:~-2% %text:o=0% %name%
        if /i "%~2"=="GO" (
            rem (inside)
            echo yes
        ) else (
            echo no
        )
        if not defined Empty if 9 lss 10 echo numbers
        for /f "tokens=1,3* delims=," %%a in (D:\list.csv) do (
            set last=%%a
            call :show !last! "%%b" %%c
        )
        for /l %%n in (2,-1,1) do echo %%n
        for /f %%f in ('dir /b D:\*.csv') do echo %%f
        copy D:\missing D:\x >nul 2>&1
        if errorlevel 1 goto Failed
        echo not reached
        :failed
        echo level %errorlevel%
        pushd "%~dp0" && call other one & popd
        "%~dp0other.bat" two
        echo not reached
        :show
        echo [%1] [%~2] [%3]
        exit /b 0"""
    assert machine.printed(text, r"D:\in\day.csv go") == [
        r"D:\my jobs\run.bat .csv D:\in\ go [] 5%",
        "Hellld Hell0 W0rld day",
        *("yes", "numbers", "[x] [a & b] [c]", "[y] [] []", "2", "1", "list.csv", "level 1"),
        *("other one", "other two"),
    ]


def test_sums_and_lines_from_files(machine):
    machine.make({"log": "17 & more\r\nan Error\r\n"})
    text = r"""set /p first=<D:\log
        set /a "n = first * 2 + 010", n -= 1
        set /a m=-7/2 + (%n% %% 4)
        set /a bad=08 || echo %n% %m% %first%
        pushd "" & if 1==2 (exit) else (rem.)
        find /i "error" <D:\log && type D:\log | find /v /c ""
        find "error" D:\log >nul || exit /b 0"""
    assert machine.printed(text) == ["41 -2 17 & more", "an Error", "2"]


def test_the_date_has_the_old_machines_form(machine):
    text = "echo %DATE%_%TIME%\nfor /f \"tokens=1-3 delims=./ \" %%a in ('date /t') do echo %%c"
    machine.settings("locale: en-US")
    assert re.fullmatch(
        r"\w{3} \d\d/\d\d/\d{4}_[ \d]\d:\d\d:\d\d\.\d\d \d\d", " ".join(machine.printed(text))
    )
    machine.settings("locale: de-DE")
    assert re.fullmatch(r"\d\d\.\d\d\.\d{4}_[ \d]\d:\d\d:\d\d,\d\d \d{4}", " ".join(machine.printed(text)))


@pytest.mark.parametrize(
    "value", [r"a & del D:\keep", '" > D:\\keep', "%PATH% !x! ^", "/s", "*", "?", "(a) b,c", ""]
)
def test_a_globals_value_stays_text(machine, value):
    machine.make({"keep": "kept"})
    text = """setlocal enabledelayedexpansion
        set copy=%1
        call :next %copy% last
        if not "%~1"=="" del D:\\%1 || rem
        exit /b 0
        :next
        if "%2"=="last" (echo [%1])"""
    assert machine.printed(text, "?", value) == [f"[{value}]"]
    assert machine.files()["keep"] == "kept"


def test_a_failure_that_a_batch_file_goes_on_from_is_noted(machine):
    outcome = machine.batch("md D:\\x\nmd D:\\x\ncopy D:\\no D:\\x || rem\ncopy nul D:\\done")
    assert outcome.result == "success"
    assert (
        outcome.note == r"The commands went on after failures. run.bat, line 3: copy: File not found: D:\no."
    )
    assert "line 1: copy: File not found" in machine.batch("copy D:\\no D:\\x\necho done").error


@pytest.mark.parametrize(
    ("text", "is_success"),
    [
        (r"copy D:\no D:\x >nul 2>&1", False),
        (r"copy D:\*.no D:\x", False),
        (r"move D:\no D:\x", False),
        (r"echo a > D:\no\x", False),
        ("dtsrun /N Load the day /A Day:8=bad", False),
        ("ren D:\\no x\ncopy nul D:\\y\nif errorlevel 1 exit 2", False),
        ('ren D:\\no x\necho a | find "b" || rem', False),
        ("ren D:\\no x\nren D:\\no y\nif errorlevel 1 echo only the second", False),
        ("ren D:\\no x\necho so\nif errorlevel 1 echo tested", True),
        ("ren D:\\no x\nset level=%errorlevel%", True),
        ("call :do || rem\ngoto end\n:do\nren D:\\no x\nexit /b 1\n:end", True),
        (r"ren D:\no x && echo renamed", True),
        (r'move "D:\*.no" D:\ & rd /s /q D:\no & dir /b D:\*.no & del D:\no', True),
    ],
)
def test_a_failure_that_nothing_tests_for_fails_the_step_at_its_end(machine, text, is_success):
    (machine.packages / "child.yaml").write_text(CHILD)
    error = machine.batch(f"{text}\ncopy nul D:\\done\nexit /b 0").error
    assert error is None if is_success else "no command tested for. run.bat, line 1: " in error
    assert "done" in machine.files()


def test_nothing_runs_if_a_line_is_refused(machine):
    assert "run.bat, line 3: `net` is part of" in machine.batch("copy nul D:\\x\n\nnet use Q: \\\\a\\b").error
    assert machine.files() == {}


@pytest.mark.parametrize(
    "text", [":again\ngoto again", "ping -n 900 127.0.0.1 > nul", "for /l %%n in (1,0,2) do rem"]
)
def test_a_timeout_ends_the_commands(machine, text):
    machine.make({"wait.bat": text})
    assert "wait.bat timed out after 0.05 s" in machine.run(r"D:\wait", timeout=0.05).error


def test_a_batch_file_that_calls_itself_is_stopped(machine):
    assert "nested 40 deep" in machine.batch('if 1==1 (for %%a in (1) do (call "%~f0"))').error


def test_the_settings_map_a_windows_program(machine):
    tool = machine.packages / "tool"
    tool.write_text(
        f"#!{sys.executable} -S\nimport os, sys\nprint(*map(os.path.basename, sys.argv[1:]), input())"
    )
    tool.chmod(0o755)
    machine.make({"in/a.zip": "", "in/b.zip": "", "tools/pkzip.exe": "MZ", "answer": "yes"})
    machine.settings("programs: {wzunzip: ./tool -o %2 -d %3}")
    line = r"cmd /c C:\Program Files\WinZip\WZUNZIP.EXE -e D:\in\*.zip D:\out <D:\answer >D:\printed"
    assert machine.run(line).error is None
    assert machine.files()["printed"] == "-o a.zip b.zip -d out yes\n"
    assert "is a Windows program" in machine.run(r"D:\tools\pkzip.exe").error


@pytest.mark.parametrize("line", ["rd /s /q jobs", r"move jobs D:\jobs"])
def test_a_folder_of_packages_is_not_removed(machine, line):
    (child := machine.packages / "jobs" / "nightly" / "child.yaml").parent.mkdir(parents=True)
    child.touch()
    assert "may be a package" in machine.run(f"cmd /c {line}").error
    assert child.exists()


def test_dtsrun_reads_a_date_by_the_locale(machine):
    machine.settings("locale: en-GB")
    child = CHILD.replace('write_text(dts.globals["Day"])', 'write_text(str(dts.globals["Day"]))')
    (machine.packages / "child.yaml").write_text(child)
    assert machine.run("dtsrun /N Load the day /A Day:7=01/02/2004").error is None
    assert machine.files()["day.txt"].startswith("2004-02-01")


def test_dtsrun_runs_a_package(machine):
    (machine.packages / "child.yaml").write_text(CHILD)
    assert machine.run('DTSRun /S(local) /NLoad the day /A "Day":"8"="a /b" /E').error is None
    assert machine.files() == {"day.txt": "a /b"}
    text = '"C:\\Binn\\dtsrun.exe" /F C:\\old\\child.dts /A Day:8=%1\nif errorlevel 1 exit 7'
    assert machine.batch(text, "?", 'x" /A "y').error is None
    assert machine.files() == {"day.txt": 'x" /A "y'}
    assert re.search(
        "exit code 7.*line 1: The package 'Load the day' failed", machine.batch(text, "bad").error
    )


@pytest.mark.parametrize(
    ("name", "code"),
    [
        (
            "s.vbs",
            """Set files = WScript.CreateObject("Scripting.FileSystemObject")
            files.CreateTextFile(WScript.Arguments.Unnamed(0)).Write WScript.Arguments.Named("to")
            WScript.Echo WScript.ScriptName, CreateObject("WScript.Shell").ExpandEnvironmentStrings("%x%")
            On Error Resume Next : WScript.Quit 4 : WScript.Quit 5""",
        ),
        (
            "s.js",
            """var files = new ActiveXObject("Scripting.FileSystemObject"), given = WScript.Arguments;
            files.CreateTextFile(given(given.length - 1)).Write(given.Named.Item("to"));
            WScript.Echo(WScript.ScriptName, new ActiveXObject("WScript.Shell").Environment("Process")("x"));
            try { WScript.Quit(4) } catch (e) { WScript.Quit(5) }""",
        ),
    ],
)
def test_cscript_runs_a_script_in_the_current_folder(machine, name, code):
    machine.make({f"in/{name}": code})
    text = f'cd /d D:\\in\nset x=1\ncscript //nologo {name} /to:you "a b"\necho %errorlevel%\nexit 0'
    assert machine.printed(text) == [f"{name} 1", "4"]
    assert machine.files()["in/a b"] == "you"


def test_a_scripts_error_is_a_failure(machine):
    machine.make({"s.vbs": "\nx = 1 / 0"})
    assert "s.vbs, line 2: Division by zero" in machine.run(r"cscript D:\s.vbs").error


def test_a_script_runs_commands(machine):
    script = r"""Set shell = CreateObject("WScript.Shell")
        shell.CurrentDirectory = "D:\"
        shell.Run "cmd /c echo one> a.txt"
        Say shell.Run("%comspec% /c copy b.txt c.txt & echo copied", 0, True)
        Set job = shell.Exec("cmd /c type a.txt & type b.txt")
        Say job.StdOut.ReadLine & job.Status & job.ExitCode & Left(job.StdErr.ReadAll, 4)"""
    assert run_package(machine.package(script)).globals["said"] == "1|one11type|"


def test_a_check_names_each_problem_with_its_line(machine):
    (machine.packages / "child.yaml").write_text(CHILD)
    lines = {
        r"set tools=D:\tools& copy %1 D:\x": None,
        r"if %2==1 (dtsrun /N Load the day /A Day=%2) else dtsrun /!D": ("error", "would delete"),
        r"%tools%\zip.exe -P secret": ("error", r"There is no program D:\tools\zip.exe"),
        "for %%f in (*) do net send %%f": ("error", "`net` is part of Windows"),
        r"move D:\x Q:\old\%1": ("warning", "is not mapped"),
        f"{sys.executable} -V": ("warning", "The bindings do not limit"),
        "%1 now": ("unchecked", "Only a run"),
        r"cscript D:\s.vbs": ("error", "s.vbs, line 2: CreateObject('Excel.Application')"),
        "set > D:\\x": ("error", "`set` without `=` is not supported"),
        "call later.bat": ("warning", "There is no program later.bat"),
        "exit /b": None,
        "if this were read, it would be refused": None,
    }
    machine.make({"run.bat": "\r\n".join(lines), "s.vbs": '\nWScript.CreateObject "Excel.Application"'})
    found = machine.problems({"execute_process": {"command": r"D:\run.bat ?", "parameters": ["g"]}})
    expected = {f"run.bat, line {number}": each for number, each in enumerate(lines.values(), 1) if each}
    assert sorted(message.partition(":")[0] for _, message in found) == sorted(expected)
    for severity, message in found:
        wanted, text = expected[message.partition(":")[0]]
        assert (severity, text in message, "secret" in message) == (wanted, True, False)


def test_a_check_reads_a_scripts_commands(machine):
    ((severity, message),) = machine.problems(
        vbscript('CreateObject("WScript.Shell").Run "cmd /c " & "net use"')
    )
    assert (severity, "`net` is part of Windows" in message) == ("error", True)
