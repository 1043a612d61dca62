"""What a script does is decided from its syntax tree, so how it is laid out changes nothing."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_dts import Script
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.workflow.groups import find_groups
from airflow_provider_dts.workflow.retry_safety import unseen_effect
from tests.support.packages import package_of, python

FLAGS = (
    *("steers_workflow", "reaches_package", "may_disable_any_step", "may_keep_session"),
    *("has_unseen_effects", "handles_errors"),
)
# Each line with the flags that it raises.
VBSCRIPT = {
    'DTSGlobalVariables.Parent.Steps("a").ExecutionStatus = 1': {"steers_workflow", "reaches_package"},
    'Set p = s.Properties("ExecutionStatus")': {"steers_workflow"},
    "With s : .ExecutionStatus = 1 : End With": {"steers_workflow"},
    "If s.ExecutionStatus <> 4 Then Main = DTSStepScriptResult_RetryLater": {"steers_workflow"},
    "done = s.ExecutionStatus = 4": set(),
    "s.PrecedenceConstraints(1).Value = 4": {"steers_workflow"},
    'file = "report.after.csv" & "x.Parent CreateObject On Error Resume Next"': set(),
    "Set all = p.Steps : For Each s In all : s.DisableStep = True : Next": {"may_disable_any_step"},
    'p.Steps.Item("a").DisableStep = True': set(),
    'c.Execute "SELECT 1 AS n INTO #t" : Set DTSGlobalVariables("c").Value = c': {"may_keep_session"},
    'sql = sql & " INTO #t FROM t" : Set DTSGlobalVariables("c").Value = c': {"may_keep_session"},
    'c.Execute "USE " & name : Set DTSGlobalVariables("c").Value = c': {"may_keep_session"},
    'c.BeginTrans : Set DTSGlobalVariables("c").Value = c': {"may_keep_session"},
    'c.BeginTrans : c.CommitTrans : DTSGlobalVariables("n") = "Begin" & "Now use order #1"': set(),
    'Set f = CreateObject("Scripting.FileSystemObject")': {"has_unseen_effects"},
    'DTSGlobalVariables("fso").Value.DeleteFile name': {"has_unseen_effects"},
    "Set f = CreateObject(Trim(kind))": {"has_unseen_effects"},
    'Set c = CreateObject("ADODB." & "Connection")': set(),
    'Set s = CreateObject("WScript.Shell") : Set m = CreateObject("CDO.Message")': {"has_unseen_effects"},
    'c.Open "Server=a;PWD=" & DTSGlobalVariables("Key").Value': set(),
    "On Error Resume Next": {"handles_errors"},
    "Execute text": set(FLAGS),
}
PYTHON = {
    'dts.package.steps["a"].after = []': {"steers_workflow", "reaches_package"},
    'getattr(getattr(dts, "package").steps["a"], "after").clear()': {"steers_workflow", "reaches_package"},
    'name = "report.after.csv"; folder = dts.path(name).parent': set(),
    "for step in dts.package.steps.values(): step.disabled = True": {
        "reaches_package",
        "may_disable_any_step",
    },
    'dts.globals["c"] = c = dts.connect("db"); c.begin()': {"may_keep_session"},
    "value = getattr(row, name)": set(),
    "value = getattr(dts, name)": set(FLAGS),
    "exec(text)": set(FLAGS),
}
COMMENTS = [
    "s.PrecedenceConstraints(1).ExecutionStatus = 1",
    'CreateObject("WScript.Shell") subprocess',
    'x.Parent dts.package .after set_status "SELECT 1 INTO #t"',
    'Eval Execute exec On Error Resume Next pwd = DTSGlobalVariables("Other") dts.globals["Other"]',
]


def vbscript(*lines):
    return Script(code="\n".join(["Function Main()", *lines, "End Function"]))


def in_python(*lines):
    return Script(language="python", code="\n    ".join(["def main(dts):", *lines]))


def flags(script):
    return {flag for flag in FLAGS if getattr(facts_of(script), flag)}


def package_with(script):
    return package_of({"a": python(), "script": (script, {"after": "a"}), "aside": python()})


def grouped(script):
    return [group.steps for group in find_groups(package_with(script)) if len(group.steps) > 1]


def decisions(script):
    facts = facts_of(script)
    return (
        (flags(script), facts.only_computes, facts.may_set_globals, facts.password_globals),
        (
            [text for text, _ in facts.strings],
            [how for how, _ in facts.program_starts],
            len(facts.mail_lines),
        ),
        (facts.may_name_global("Other"), facts.may_use("CreateObject"), facts.defines("main")),
        (grouped(script), unseen_effect(package_with(script).steps["script"])),
    )


@pytest.mark.parametrize(("line", "raised"), VBSCRIPT.items())
def test_what_vbscript_does(line, raised):
    assert flags(vbscript(line)) == raised


@pytest.mark.parametrize(("line", "raised"), PYTHON.items())
def test_what_python_does(line, raised):
    assert flags(in_python(line)) == raised | {"has_unseen_effects"}


@pytest.mark.parametrize("script", [vbscript("If"), in_python("if"), Script(language="Perl", code="")])
def test_a_script_with_no_tree_may_do_anything(script):
    assert flags(script) == set(FLAGS)
    assert not facts_of(script).only_computes


def test_a_loop_whose_assignment_continues_on_the_next_line_is_one_task():
    script = vbscript('DTSGlobalVariables.Parent.Steps("a").ExecutionStatus _', "  = DTSStepExecStat_Waiting")
    assert grouped(script) == [("a", "script", "aside")]


@pytest.mark.parametrize("line", ["' We once set PrecedenceConstraints here.", 'file = "report.after.csv"'])
def test_a_comment_or_a_string_joins_no_steps(line):
    assert grouped(vbscript(line)) == []


@pytest.mark.parametrize(("second", "joined"), [({}, [("a", "b")]), ({"after": "a"}, [])])
def test_steps_that_lock_a_global_side_by_side_share_a_task(second, joined):
    script = vbscript('DTSGlobalVariables("n").Lock 1000')
    package = package_of({"a": script, "b": (script, second), "aside": python()})
    assert [group.steps for group in find_groups(package) if len(group.steps) > 1] == joined


def test_a_comment_bars_no_retry():
    assert unseen_effect(package_with(vbscript("' No CreateObject here.")).steps["script"]) is None


@pytest.mark.parametrize(
    "script",
    [
        vbscript('c.Open "Server=a;Password=\'" & _', 'DTSGlobalVariables("Key").Value & "\'"'),
        vbscript('c.Open "User=" + DTSGlobalVariables("Who") + ";pwd=" + DTSGlobalVariables.Item("Key")'),
        vbscript('c.Open text, DTSGlobalVariables("Who"), DTSGlobalVariables("Key")'),
        vbscript('c.Properties("Password").Value = DTSGlobalVariables("Key")'),
        vbscript('word = DTSGlobalVariables("Key").Value', 'c.Open "pwd=" & word'),
        in_python("""text = f"user={dts.globals['Who']};pwd={dts.globals['Key']}" """),
        in_python('request.open("GET", url, False, "ann", dts.globals["Key"])'),
        Script(language="JScript", code='request.SetCredentials("ann", DTSGlobalVariables("Key").Value, 0);'),
        in_python('login(user=dts.globals["Who"], password=dts.globals["Key"])'),
        Script(language="JScript", code='c.Open("pwd=" + DTSGlobalVariables("Key").Value);'),
    ],
)
def test_the_global_that_holds_a_password_is_found(script):
    assert facts_of(script).password_globals == {"Key"}


def laid_out(line, choose):
    """Return the line with its words in any case, and some of its spaces made continuations."""

    def changed(match):
        if match[0] == " ":
            return choose([" ", "   ", " _\n  "])
        return match[0] if match[0][0] == '"' else choose([str, str.upper, str.lower])(match[0])

    return re.sub(r'"[^"]*"|\w+| ', changed, line)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(list(VBSCRIPT)), min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_layout_changes_no_decision_about_vbscript(lines, random):
    changed = []
    for line in lines:
        changed += [random.choice(["", "' ", "REM "]) for _ in range(2)]
        changed[-1] += random.choice(COMMENTS) if changed[-1] else ""
        changed.append(f"{laid_out(line, random.choice)} ' {random.choice(COMMENTS)}")
    assert decisions(vbscript(*changed)) == decisions(vbscript(*lines))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(list(PYTHON)), min_size=1, max_size=3), st.sampled_from(COMMENTS))
def test_layout_changes_no_decision_about_python(lines, comment):
    changed = [repr(comment)]
    for line in lines:
        changed += [
            "",
            f"# {comment}",
            line.replace(" = ", " \\\n  = ").replace("(", "(\n") + f"  # {comment}",
        ]
    assert decisions(in_python(*changed)) == decisions(in_python(*lines))
