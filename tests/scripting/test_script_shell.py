import logging
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_dts import run_package
from airflow_provider_dts.services.command_lines import expand_environment, split_command_line
from tests.support.scripts import error_number, failure, package_of, said, vbscript

SHELL = 'Set shell = CreateObject("WScript.Shell")\n'


@pytest.fixture
def tool(tmp_path):
    """Installs Python code as C:\\Program Files\\tool.exe, and gives the path map."""

    def install(code):
        (program := tmp_path / "Program Files" / "tool").parent.mkdir()
        program.write_text(f"#!{sys.executable} -S\nimport os, sys, time\n{code}\n")
        program.chmod(0o755)
        return {"C:": str(tmp_path)}

    return install


@given(st.lists(st.text(' \t"\\ab')))
def test_splitting_undoes_windows_quoting(words):
    assert split_command_line(subprocess.list2cmdline(words)) == words


def test_a_doubled_quote_inside_quotes_is_a_quote():
    assert split_command_line('a"b"" c d') == ['ab" c d']


def test_expanding_variables():
    assert expand_environment("5% %a%%B% %no%", {"A": "1", "B": "%A%"}) == "5% 1%A% %no%"


def test_run_maps_paths_and_uses_no_shell(tool, tmp_path, caplog):
    caplog.set_level(logging.INFO, "airflow_provider_dts")
    paths = tool("print(sys.argv[1:], os.environ['Mine'], end=''); sys.exit(3)")
    script = rf"""{SHELL}shell.Environment("Process")("Mine") = "set"
        Say shell.Run("c:\program files\TOOL.exe ""a b"" /out:C:\x.txt $HOME;* %mine%", 0, True)"""
    assert said(script, paths=paths) == ["3"]
    assert f"[s1] tool: ['a b', '/out:{tmp_path}/x.txt', '$HOME;*', 'set'] set" in caplog.messages
    assert "Mine" not in os.environ


@pytest.mark.parametrize(
    ("line", "name", "code"),
    [(r'""C:\Program Files\tool"" -P hunter22', "tool", 3), ("cmd /c exit 4", "cmd", 4)],
)
def test_an_exit_code_that_the_script_ignores_is_shown(tool, caplog, line, name, code):
    report = run_package(package_of(f'{SHELL}shell.Run "{line}", 0, True'), paths=tool("sys.exit(3)"))
    message = f"WScript.Shell.Run: {name} ended with exit code {code}."
    assert (report.result, report.steps["s1"].note) == ("success", message)
    assert [each.message for each in caplog.records if each.levelno == logging.WARNING] == [f"[s1] {message}"]
    assert "hunter22" not in caplog.text


def test_exec_has_streams(tool):
    paths = tool("print(input().upper()); print('x' * 200_000, file=sys.stderr); sys.exit(2)")
    script = rf"""{SHELL}Set job = shell.Exec(Chr(34) & "C:\Program Files\tool.exe" & Chr(34))
        job.StdIn.WriteLine "hello"
        Do While job.Status = 0 : Loop
        Say job.StdOut.ReadLine & job.StdOut.ReadAll & Len(job.StdErr.ReadAll) & " " & job.ExitCode"""
    assert said(script, paths=paths) == ["HELLO200001 2"]


@pytest.mark.parametrize("call", ["shell.Run tool, 0, True", "x = shell.Exec(tool).StdOut.ReadAll"])
def test_a_timeout_ends_the_program(tool, tmp_path, call):
    paths = tool(f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(60)")
    step = vbscript(rf'{SHELL}tool = "C:\Program Files\tool" : On Error Resume Next : {call}')
    assert "timed out" in failure({**step, "timeout": 1}, paths=paths)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_programs_that_are_not_here():
    assert said(SHELL + error_number('shell.Run "no-such-program.exe"')) == ["-2147024894"]
    assert "part of Windows" in failure(f'{SHELL}On Error Resume Next : shell.Run "cmd /c net use"')


def test_the_machine_and_popups():
    assert said(f"""{SHELL}Say shell.Popup("Done")
        Say shell.ExpandEnvironmentStrings("%ComputerName%") = CreateObject("WScript.Network").ComputerName
    """) == ["1", "True"]
