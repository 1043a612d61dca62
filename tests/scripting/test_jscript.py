from datetime import datetime
from decimal import Decimal

import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.model.base import Origin
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.scripting.languages.jscript import engine
from airflow_provider_dts.tasks.script import script_mistakes
from tests.support.pumps import Pumps
from tests.support.scripts import failure, package_of, said, vbscript

SAY = """
function say(value) { DTSGlobalVariables("said") = (DTSGlobalVariables("said").Value || "") + value + "|" }"""


def jscript(body, **fields):
    """A step whose line 1 is the body's first."""
    code = f"function Main() {{ {body}\nreturn(DTSTaskExecResult_Success); }}{SAY}"
    return {"script": {"language": "JScript", "code": code}, **fields}


def check(cases, before="", folder=None):
    """Evaluate each expression, in one script. The folder holds the settings."""
    body = before + "".join(f"say({expression});\n" for expression in cases)
    package = package_of(jscript(body))
    if folder:
        package.read_from(Origin(folder / "test.yaml"))
    report = run_package(package)
    assert report.first_error is None
    assert dict(zip(cases, report.globals["said"].split("|"), strict=False)) == cases


def test_the_language_is_jscripts():
    check({
        'parseInt("010") + parseInt("010", 10)': "18",
        '"a  b,,c".split(/( |,)/).join("-")': "a-b-c",
        '"a,,c".split(",").length': "3",
        '/(\\d+)-(\\d+)/.test("x12-34y") && RegExp.$2 + RegExp.$1 + RegExp.rightContext': "3412y",
        '" a ".replace(/^\\s+|\\s+$/g, "") + "b".match(/b/).index': "a0",
        "new Error(7, 'bad').number + new Error(7, 'bad').description + new Error('x').message": "7badx",
        'typeof nowhere + typeof(DTSGlobalVariables)': "undefinedobject",
        "typeof say + typeof [1][0]": "functionnumber",
        '(function () { var x = 2; eval("var y = x * 2"); return y })()': "4",
        "(function () { var o = {f: function twice(n) { return 2 * n }}; return twice(o.f(1)) })()": "4",
        "typeof twice + new function Made() { this.a = 1 }().a + typeof Made": "undefined1function",
        "(function (n) { [function n() {}]; return n })(5)": "5",
        'new Function("a", "return a + 1")(1)': "2",
        "(function () { var keys = []; for (var key in [7]) keys.push(key); return keys })()": "0",
        "(1234.5).toLocaleString()": "1,234.50",
        '"😀".length + "a\\0b".replace("\\0", "-")': "2a-b",
        "dtstaskexecresult_failure + adOpenStatic": "4",
    })  # fmt: skip


def test_dates_are_in_the_settings_time_zone(tmp_path):
    cases = {
        "new Date(2003, 0, 2, 3, 4, 5)": "Thu Jan 2 03:04:05 UTC+0100 2003",
        'new Date("7/2/2003 10:00 PM").toUTCString()': "Wed, 02 Jul 2003 20:00:00 GMT",
        'new Date("Jul  2 2003 10:00PM").getHours()': "22",
        'new Date("1/2/03").getFullYear()': "1903",
        "new Date(2003, 0, 1).getYear() + ' ' + new Date(1999, 0, 1).getYear()": "2003 99",
        "(d = new Date(2003, 2, 29, 12), d.setDate(d.getDate() + 1), d.getHours())": "12",
        "d.getTimezoneOffset()": "-120",
        "new Date(2003, 0, 2).toLocaleDateString()": "Thursday, January 2, 2003",
        'new Date("soon") + " " + new Date("soon").getMonth()': "NaN NaN",
        "new Date(0) instanceof Date && new Date(0).getHours()": "1",
    }
    (tmp_path / "dts-settings.yaml").write_text("dts_settings: 1\ntimezone: Europe/Berlin")
    check(cases, folder=tmp_path)


def test_objects_have_defaults_any_letter_case_and_assignment_to_a_call():
    before = """var d = new ActiveXObject("Scripting.Dictionary"), holder = {d: d}, own = {n: 5};
        d("a") = 1; d.item("b") = 2; d.ITEM("a") += 10; holder.d("b")++; d.Add("own", own);
        DTSGlobalVariables("g") = 4; DTSGlobalVariables("copy").Value = DTSGlobalVariables("g");
        DTSGlobalVariables("g") = 5
        var keys = ""; for (var e = new Enumerator(d); !e.atEnd(); e.moveNext()) keys += e.item();
        with (d) { Add("c", 3); Item("c") = Count; }
    """
    cases = {
        'd("a") + " " + d.Item("b") + " " + d("c")': "11 3 4",
        "keys": "abown",
        'd("own") === own': "true",
        'DTSGlobalVariables("g") * 2 + " " + (DTSGlobalVariables("g") == 5)': "10 true",
        'DTSGlobalVariables("copy")': "4",
        'new VBArray(d.Keys()).toArray().join("") + d.Keys().ubound()': "abownc3",
        "DTSGlobalVariables.Parent === DTSGlobalVariables.parent": "true",
        "DTSGlobalVariables.Parent.Steps(1).Name": "s1",
    }
    check(cases, before)


def test_values_come_back_from_a_script_exactly():
    values = {
        "a": Decimal("12345678901234567890.12"),
        "b": datetime(2003, 1, 2, 3, 4, 5, 678901),
        "c": "a\0b",
    }
    body = "".join(
        f'DTSGlobalVariables("{name}2").Value = DTSGlobalVariables("{name}").Value;' for name in values
    )
    report = run_package(
        package_of(jscript(body), globals={name: {"value": values[name]} for name in values})
    )
    assert [report.globals[f"{name}2"] for name in values] == [report.globals[name] for name in values]


def test_an_xml_text_can_be_dropped_after_it_has_moved():
    build = """var d = new ActiveXObject("MSXML2.DOMDocument"); d.loadXML("<r/>");
        for (var i = 0; i < 300; i++)
            d.documentElement.appendChild(d.createElement("a")).appendChild(d.createTextNode(i));"""
    check({"d.documentElement.lastChild.xml": "<a>299</a>"}, before=build)


def test_a_list_of_nodes_takes_an_index_in_brackets():
    build = """var d = new ActiveXObject("MSXML2.DOMDocument"); d.loadXML("<r><a/><b k='1'/></r>");
        var nodes = d.documentElement.childNodes; nodes[0].text = "x";"""
    cases = {"nodes[0].xml": "<a>x</a>", "nodes[1].attributes[0].value": "1", "nodes[2] == null": "true"}
    check(cases, before=build)


def test_the_two_languages_share_globals():
    first = 'Dim a(1, 2)\na(1, 2) = "x"\nDTSGlobalVariables("a") = a\nDTSGlobalVariables("day") = #1/2/2003#'
    second = """say(new VBArray(DTSGlobalVariables("a").Value).getItem(1, 2));
        var day = new Date(DTSGlobalVariables("day")); day.setMonth(5);
        DTSGlobalVariables("day") = day.getVarDate(); DTSGlobalVariables("a") = [1, 2]"""
    third = 'Say DTSGlobalVariables("day")\nSay Join(DTSGlobalVariables("a").Value)'
    assert said(first, jscript(second), third) == ["x", "6/2/2003", "1 2"]


def test_ado_and_its_errors(duckdb_url):
    body = """var cn = new ActiveXObject("ADODB.Connection"), rs = new ActiveXObject("ADODB.Recordset");
        cn.Open("Provider=SQLOLEDB;Data Source=OLD");
        rs.ActiveConnection = cn;
        rs.Open("SELECT 1 AS n, NULL AS none UNION ALL SELECT 2, NULL ORDER BY 1");
        while (!rs.EOF) { say(rs("n") + ":" + (rs.Fields("none").Value == null)); rs.MoveNext }
        try { cn.Execute("SELECT * FROM missing") }
        catch (e) { say(e.number < 0 && /missing/.test(e.description)) }
        try { new ActiveXObject("Scripting.FileSystemObject").GetFile("gone") }
        catch (e) { say(e.number & 0xFFFF) }"""
    assert said(jscript(body), servers={"OLD": duckdb_url}) == ["1:true", "2:true", "true", "53"]


def test_a_connection_that_the_script_drops_is_rolled_back(duckdb_url):
    opening = 'cn = new ActiveXObject("ADODB.Connection"); cn.Open("Provider=SQLOLEDB;Data Source=OLD");'
    body = f"""var cn; {opening} cn.Execute("CREATE TABLE t (n int PRIMARY KEY)");
        cn.BeginTrans(); cn.Execute("INSERT t VALUES (1)"); cn = null;
        {opening} cn.Execute("INSERT t VALUES (1)"); say(cn.Execute("SELECT COUNT(*) FROM t")(0))"""
    assert said(jscript(body, timeout=60), servers={"OLD": duckdb_url}) == ["1"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("\r\n\r\nmissing()", "Script line 3: missing is not defined"),
        ('\nthrow "no rows"', "Script line 2: no rows"),
        ('\nthrow new Error(5, "no rows")', "Script line 2: no rows"),
        ("\nDTSGlobalVariables.Parent.Nonsense()", "Script line 2: "),
        ("say(1) = 2", "Cannot assign to a function result"),
        ("return", "returned nothing. End it with `return DTSTaskExecResult_Success;`"),
        ("return DTSTaskExecResult_Failure", "returned DTSTaskExecResult_Failure"),
        ("Main()", "Maximum call stack size exceeded"),
        (
            'try { new ActiveXObject("Excel." + "Application") } catch (e) {}',
            "line 1: CreateObject('Excel.App",
        ),
        (
            'try { new ActiveXObject("Scripting.FileSystemObject").GetFile("Q:/x") } finally { return 0 }',
            "not mapped",
        ),
    ],
)
def test_failures_name_their_line_and_no_catch_hides_a_refusal(body, message):
    assert message in failure(jscript(body))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while (true);", "endless loop"),
        ("for (;;) try { do {} while (1) } catch (e) {} finally { continue }", "endless loop"),
        ("(function f(n) { return n && f(n - 1) + f(n - 1) })(99)", "endless loop"),
        ('for (;;) eval("new Date(0).getHours()")', "endless loop"),
        ('eval("for (;;);")', "endless loop"),
        ('this["ev" + "al"]("for (;;);")', "endless loop"),
        ('say.constructor("for (;;);")()', "endless loop"),
        ('try { /(a+)+b/.test(new Array(60).join("a")) } catch (e) {}', "one regular expression"),
        ("[].reverse.call({length: 9e15})", "An array has at most"),
        ("var all = []; for (;;) all.push(new Array(1000).join('0123456789'))", "needs more than"),
    ],
)
def test_an_endless_script_is_stopped(body, message, monkeypatch):
    if "needs" in message:
        monkeypatch.setattr(engine, "MAX_MEMORY", 1 << 22)
    else:
        monkeypatch.setattr(engine, "MAX_BUSY_SECONDS", 0.02)
    assert message in failure(jscript(body))


def test_a_timeout_stops_a_script_that_waits():
    assert "timed out" in failure(jscript("while (new Date() > 0) try { say } catch (e) {}", timeout=0.05))


def test_a_script_reaches_only_what_it_is_given():
    names = "std os require process print host inTime bridge Proxy Reflect Promise WScript DTSSource"
    cases = {f'typeof this["{name}"]': "undefined" for name in names.split()}
    for member in ("__class__", "_values", "vb_get", "constructor"):
        cases[f"eval('try {{ DTSGlobalVariables.{member} }} catch (e) {{ e.number & 0xFFFF }}')"] = "438"
    check(cases)


@pytest.mark.parametrize(("answer", "result"), [("ExecuteTask", "success"), ("DontExecuteTask", "not_run")])
def test_a_workflow_script(answer, result):
    step = {**vbscript(""), "workflow_script": jscript(f"return DTSStepScriptResult_{answer}")["script"]}
    assert run_package(package_of(step)).steps["s1"].result == result


def test_a_transformation(duckdb_url, tmp_path):
    pumps = Pumps(duckdb_url, tmp_path)
    pumps.sql("CREATE TABLE t (id int, name varchar(30) NULL, amount decimal(30, 2) NULL)")
    code = """var seen = 0;
        function Main() {
            if (DTSSource("id") == 2) return DTSTransformStat_SkipRow;
            DTSDestination("id") = DTSSource("id") * 10 + seen++;
            DTSDestination("name").Value = DTSSource("name").Value.toUpperCase()
                + DTSLookups("twice").Execute(DTSSource("id"));
            DTSDestination("amount") = DTSSource("amount").Value;
            return(DTSTransformStat_OK);
        }"""
    large = Decimal("12345678901234567890.12")
    rows = {"id": [1, 2, 3, 4], "name": ["a", "b", None, "d"], "amount": [large, None, None, Decimal("1.10")]}
    script = {"type": "script", "language": "jscript", "code": code}
    lookups = {"twice": {"connection": "twin", "sql": "SELECT CAST(? AS int) * 2"}}
    assert pumps.load(rows, script, lookups=lookups, max_errors=1) == [
        (10, "A2", large),
        (42, "D8", Decimal("1.10")),
    ]
    assert pumps.reasons()[3].startswith("Script line 5: ")


@pytest.mark.parametrize(
    ("code", "line", "message"),
    [
        ("function Main() {\nif (\n}", 3, "not valid JScript"),
        ("function Main() {\n1 = 2 }", 2, "cannot be assigned"),
        ("function Mian() {}", 1, "Did you mean 'Mian'?"),
        ("function Main() {\nvar f = () => 1 }", 2, "later JavaScript"),
        ("\n/*@cc_on x = 1 @*/ function Main() {}", 2, "conditional compilation"),
        ("function Main() {" + "(" * 2000, 1, "nested too deeply"),
        ('function Main() {\n// GetObject()\nnew ActiveXObject("DSO.Server") }', 3, "'DSO.Server'"),
        ('function Main() {\nnew ActiveXObject("WScript.Shell").regRead("x") }', 2, "RegRead is not"),
        ('var Main = function () {\nGetObject("winmgmts:") }', 2, "winmgmts"),
    ],
)
def test_mistakes_are_found_without_running(code, line, message):
    ((found_line, found),) = script_mistakes(ScriptText(language="JScript", code=code))
    assert (found_line, message in found) == (line, True)


@pytest.mark.parametrize(
    ("code", "fact"),
    [
        ('DTSGlobalVariables.Parent.Steps("a").ExecutionStatus = 1', "steers_workflow"),
        ('with (DTSGlobalVariables.Parent.Steps("a")) ExecutionStatus = 1', "steers_workflow"),
        ('DTSGlobalVariables["Parent"].Steps(n).DisableStep = true', "may_disable_any_step"),
        ('new ActiveXObject("Scripting.FileSystemObject")', "has_unseen_effects"),
        ("var Make = ActiveXObject", "has_unseen_effects"),
        ("eval(text)", "reaches_package"),
        ("try { f() } catch (e) {}", "handles_errors"),
    ],
)
def test_what_a_script_does_comes_from_its_tree(code, fact):
    assert getattr(facts_of(ScriptText(language="JScript", code=code)), fact)
    assert not getattr(facts_of(ScriptText(language="JScript", code=f"// {code}")), fact)


def test_objects_and_texts_are_followed_through_variables_and_functions():
    code = """var server = "OLD", text = "Data Source=" + server, changed = "cmd /c dir";
        function opened(how) { var cn = new ActiveXObject("ADODB.Connection"); cn.Open(how); return cn }
        function Main() {
            var shell = new ActiveXObject("WScript.Shell"), other = { Run: Main };
            opened(text).Execute("DELETE t WHERE n = " + 1);
            changed += "x"; shell.Run(changed); other.Run("not this"); shell.run("zip a", 0, true);
            DTSDestination("a") = DTSSource.Item("b");
        }"""
    facts = facts_of(ScriptText(language="JScript", code=code))
    assert facts.connection_strings == [("Data Source=OLD", 2)]
    assert (facts.sql, facts.commands) == ([("DELETE t WHERE n = 1", 5)], [("zip a", 6)])
    assert facts.column_keys["source"] == [("b", 7)]


def test_an_error_shows_the_calls_that_led_to_it(caplog):
    failure(jscript("function inner() {\nthrow 1 }\ninner()"))
    assert "line 2, in inner: throw 1 }\n    line 3, in Main: inner()" in caplog.text
