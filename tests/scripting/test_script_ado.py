import logging

import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.model.base import LoadError
from tests.support.scripts import OPEN, error_number, failure, package_of, python, said

TABLE = f"""{OPEN}
cn.Execute "CREATE TABLE item (id int IDENTITY PRIMARY KEY, name varchar(20), price money NULL)"
cn.Execute "INSERT item (name, price) VALUES ('tea', 2.5), ('Milk', NULL), ('bread', 1.25)", added
Set rs = CreateObject("ADODB.Recordset")
"""
NAMES = 'Say cn.Execute("SELECT name FROM item ORDER BY id").GetString(, , "", ",")\n'


@pytest.fixture
def on_each(database_url):
    return lambda *steps: said(*steps, servers={"OLD": database_url})


@pytest.fixture
def on_duckdb(duckdb_url):
    return lambda *steps: said(*steps, servers={"OLD": duckdb_url})


def test_reading_rows(on_each):
    assert on_each(f"""{TABLE}
        Say added
        Set rs = cn.Execute("SELECT id, name, price FROM item ORDER BY id")
        Set price = rs.Fields("PRICE")
        Say rs.RecordCount & " " & rs.Fields.Count & " " & TypeName(price.Value) & " " & rs(0).Type
        Do Until rs.EOF
            If rs("name") <> "Milk" Then Say rs(1) & price Else Say price.Value
            rs.MoveNext
        Loop
        {error_number('x = rs("name")')}
        {error_number("rs.MoveNext")}
        {error_number('x = rs("nme")')}
        rs.Close
        {error_number("x = rs.EOF")}
    """) == ["3", "-1 3 Currency 3", "tea2.5", "Null", "bread1.25", "3021", "3021", "3265", "3704"]


def test_cursors_and_bulk_reads(on_duckdb):
    assert on_duckdb(f"""{TABLE}
        rs.Open "item", cn, adOpenStatic
        rs.MoveLast : Say rs.RecordCount & rs.AbsolutePosition
        mark = rs.Bookmark : rs.Move -2 : Say rs("name")
        rs.MovePrevious : Say rs.BOF
        rs.Bookmark = mark : Say rs("name")
        rs.MoveFirst : cells = rs.GetRows(2, , Array("name", 0))
        Say UBound(cells, 1) & UBound(cells, 2) & cells(0, 1) & cells(1, 1) & rs("name")
        rs.MoveFirst : Say rs.GetString(adClipString, 2, ";", "/", "-")
        rs.PageSize = 2 : rs.AbsolutePage = 2 : Say rs.PageCount & rs("name")
        For Each field In rs.Fields : Say field.Name : Next
        Set rs = cn.Execute("SELECT * FROM item WHERE id = 0") : Say rs.BOF And rs.EOF
    """) == [
        *["33", "tea", "True", "bread", "11Milk2bread", "1;tea;2.5/2;Milk;-/", "2bread"],
        *["id", "name", "price", "True"],
    ]


@pytest.mark.parametrize(
    ("change", "ids"),
    [
        ("""rs.Filter = "name = 'MILK'" """, "2"),
        ("""rs.Filter = "price > 1.5 OR (name LIKE 'b*' AND [id] <> 1)" """, "13"),
        ('rs.Filter = "price = NULL"', "2"),
        ('rs.Filter = "id < 1.5"', "1"),
        ('rs.Filter = "id = 1" : rs.Filter = adFilterNone', "123"),
        ('rs.Sort = "name"', "321"),
        ('rs.Sort = "price DESC, id" : rs.Filter = "id > 1"', "32"),
        ("""rs.Find "name LIKE '%l%'" """, "23"),
        ('rs.MoveLast : rs.Find "id < 3", 0, adSearchBackward', "23"),
        ('rs.Find "id = 9"', ""),
    ],
)
def test_filter_sort_and_find(on_duckdb, change, ids):
    assert on_duckdb(f"""{TABLE}
        rs.CursorLocation = adUseClient
        rs.Open "SELECT * FROM item ORDER BY id", cn
        Set rs.ActiveConnection = Nothing : cn.Close
        {change}
        While Not rs.EOF : ids = ids & rs("id") : rs.MoveNext : Wend
        Say ids
    """) == [ids]


@pytest.mark.parametrize("criteria", ["id", "id = ", "(id = 1", "id ~ 1", "id = 1 id", "(" * 99 + "id = 1"])
def test_malformed_criteria(on_duckdb, criteria):
    assert on_duckdb(f'{TABLE}rs.Open "item", cn\n' + error_number(f'rs.Filter = "{criteria}"')) == ["3001"]


def test_changing_a_table_through_a_recordset(on_each):
    assert on_each(f"""{TABLE}
        rs.Open "SELECT id, name AS label, price FROM item ORDER BY id", cn, adOpenKeyset, adLockOptimistic
        rs("label") = "it's tea" : rs.MoveNext
        rs.Delete : rs.MoveNext : Say rs("label")
        rs("label") = "lost" : rs.CancelUpdate
        rs.AddNew : rs("label") = "jam" : rs("price") = "3" : rs.Update : Say rs("id") & rs.RecordCount
        rs.Update "label", "plum jam"
        rs.AddNew Array("label", "price"), Array("egg", Null)
        {NAMES}
    """) == ["bread", "43", "it's tea,bread,plum jam,egg,"]


def test_a_row_without_a_key_is_changed_only_if_it_is_alone(on_each):
    assert on_each(f"""{OPEN}
        cn.Execute "CREATE TABLE t (a int NULL, b int NULL) INSERT t VALUES (1, NULL), (2, 2), (2, 2), (3, 3)"
        Set rs = CreateObject("ADODB.Recordset")
        rs.Open "SELECT * FROM t ORDER BY a", cn, 1, 3
        rs("a") = 0 : rs.MoveNext
        {error_number("rs.Delete")}
        rs.MoveLast : cn.Execute "UPDATE t SET b = 4 WHERE a = 3"
        {error_number('rs.Update "b", 5')}
        Say cn.Execute("SELECT a, b FROM t ORDER BY a").GetString(, , "", ",")
    """) == ["-2147467259", "-2147217864", "0,22,22,34,"]


def test_batch_updates_wait_for_update_batch(on_duckdb):
    assert on_duckdb(f"""{TABLE}
        rs.CursorLocation = adUseClient
        rs.Open "item", cn, adOpenStatic, adLockBatchOptimistic, adCmdTable
        rs.Delete : rs.CancelBatch
        Set rs.ActiveConnection = Nothing
        rs("name") = "TEA" : rs.MoveNext : rs.Delete
        rs.AddNew "name", "jam" : rs.AddNew "name", "gone" : rs.Delete
        {NAMES}
        Set rs.ActiveConnection = cn : rs.UpdateBatch
        {NAMES}
    """) == ["tea,Milk,bread,", "TEA,bread,jam,"]


def test_what_cannot_be_changed(on_duckdb, duckdb_url):
    assert on_duckdb(f'{TABLE}rs.Open "item", cn\n' + error_number('rs("name") = "x"')) == ["3251"]
    assert "a SELECT from one table" in failure(
        f"""{OPEN}Set rs = CreateObject("ADODB.Recordset")
        rs.Open "SELECT a.name FROM item a JOIN item b ON a.id = b.id", cn, 1, 3
        On Error Resume Next : rs.Delete""",
        servers={"OLD": duckdb_url},
    )


def test_a_recordset_built_in_memory():
    assert said(f"""
        Set rs = CreateObject("ADOR.Recordset")
        rs.Fields.Append "name", adVarChar, 3 : rs.Fields.Append "day", adDate : rs.Open
        rs.AddNew Array(0, 1), Array("b", "2001-02-03")
        rs.AddNew : rs("name") = 7 : rs("day") = #1/1/2000#
        {error_number('rs("name") = "long"')}
        rs.Sort = "day" : Say TypeName(rs("name").Value) & rs.RecordCount
        rs.Filter = "day > #1/1/2001#" : Say rs("name")
    """) == ["3421", "String2", "b"]


def test_transactions(on_each):
    assert on_each(f"""{TABLE}
        cn.BeginTrans : cn.Execute "DELETE item" : cn.RollbackTrans
        cn.BeginTrans : cn.Execute "DELETE item WHERE id = 1"
        {error_number("cn.Close")}
        cn.CommitTrans
        {error_number("cn.CommitTrans")}
        {NAMES}
    """) == ["3246", "-2147217900", "Milk,bread,"]


def test_a_commit_never_hides_lost_work(on_each):
    number, names = on_each(f"""{TABLE}
        cn.BeginTrans : cn.Execute "DELETE item WHERE id = 1"
        On Error Resume Next : cn.Execute "INSERT item (name) VALUES (REPLICATE('x', 99))"
        Err.Clear : cn.Execute "DELETE item WHERE id = 2"
        {error_number("cn.CommitTrans")}
        {NAMES}""")
    assert names == ("bread," if number == "0" else "tea,Milk,bread,")


@pytest.mark.parametrize(
    "ending", ["", "Err.Raise 5", 'Set d = CreateObject("Scripting.Dictionary") : d.Add 1, d : d.Add 2, cn']
)
def test_a_forgotten_connection_rolls_back_and_frees_its_locks(database_url, ending):
    package = package_of(
        f'{TABLE}cn.BeginTrans : cn.Execute "DELETE item"\n{ending}',
        f'{OPEN}cn.CommandTimeout = 10 : cn.Execute "DELETE item WHERE id = 1"\n{NAMES}',
    )
    assert run_package(package, servers={"OLD": database_url}).globals["said"] == "Milk,bread,|"


def test_a_transaction_left_open_in_a_global_is_rolled_back(on_each):
    on_each(f'{TABLE}cn.BeginTrans : cn.Execute "DELETE item" : Set DTSGlobalVariables("c") = cn : Say 1')
    assert on_each(OPEN + NAMES) == ["tea,Milk,bread,"]


def test_connections_opened_in_a_loop_do_not_pile_up(postgres_url):
    assert said(
        f"""For i = 1 To 12 : {OPEN} Next
        Say cn.Execute("SELECT COUNT(*) FROM master.dbo.sysprocesses WHERE dbid = DB_ID()")(0) < 6""",
        servers={"OLD": postgres_url},
    ) == ["True"]


def test_command_parameters_stay_values(on_each):
    assert on_each(f"""{TABLE}
        Set cmd = CreateObject("ADODB.Command") : Set cmd.ActiveConnection = cn
        cmd.CommandText = "UPDATE item SET name = ? WHERE id >= ?"
        cmd.Parameters.Append cmd.CreateParameter("name", adVarChar, adParamInput, 20, "'; DELETE item --")
        cmd.Parameters.Append cmd.CreateParameter("id", adInteger)
        cmd("id") = "2" : cmd.Execute changed : Say changed
        cmd.Execute , Array("x", 3), adExecuteNoRecords
        {NAMES}
        Set cmd = CreateObject("ADODB.Command") : Set cmd.ActiveConnection = cn
        cmd.CommandText = "SELECT name FROM item WHERE id = ?" : cmd.Parameters(0) = 1
        rs.Open cmd : Say rs(0)
    """) == ["2", "tea,'; DELETE item --,x,", "tea"]


def test_procedures_on_postgres(postgres_url):
    create = {
        "native_sql": True,
        "execute_sql": {
            "connection": "db",
            "sql": "CREATE PROCEDURE add_item(label text, cost int DEFAULT 7) LANGUAGE sql "
            "AS 'INSERT INTO item (name) VALUES (label || cost)'",
        },
    }
    script = f"""{OPEN}
        Set cmd = CreateObject("ADODB.Command") : cmd.ActiveConnection = cn
        cmd.CommandText = "dbo.add_item" : cmd.CommandType = adCmdStoredProc
        cmd.Parameters("@label") = "a" : cmd.Execute : Say cmd.Parameters.Count & cmd("@RETURN_VALUE")
        Set cmd = CreateObject("ADODB.Command") : Set cmd.ActiveConnection = cn
        cmd.CommandText = "{{call add_item(?, ?)}}" : cmd.Execute , Array("b", 1)
        {NAMES}"""
    fields = {"connections": {"db": {"server": "OLD"}}}
    assert said(TABLE, create, script, fields=fields, servers={"OLD": postgres_url}) == [
        "30",
        "tea,Milk,bread,a7,b1,",
    ]


def test_output_parameters_on_sql_server(mssql_url):
    script = f"""{OPEN}
        cn.Execute "CREATE PROC twice @n int, @out int OUTPUT AS SELECT 'row' SET @out = @n * 2 RETURN 5"
        Set cmd = CreateObject("ADODB.Command") : Set cmd.ActiveConnection = cn
        cmd.CommandText = "twice" : cmd.CommandType = adCmdStoredProc
        cmd.Parameters.Append cmd.CreateParameter("status", adInteger, adParamReturnValue)
        cmd.Parameters.Append cmd.CreateParameter("a", adInteger, adParamInput, , 4)
        cmd.Parameters.Append cmd.CreateParameter("b", adInteger, adParamOutput)
        Say cmd.Execute()(0) & cmd("status") & cmd("b")
        cmd.Parameters.Refresh : cmd("@n") = 10 : cmd.Execute : Say cmd(0) & cmd("@out")"""
    assert said(script, servers={"OLD": mssql_url}) == ["row58", "520"]


def test_sloppy_uses(on_duckdb):
    assert on_duckdb(f"""{TABLE}
        cn.Close : cn.Open = "Server=OLD;Driver={{SQL Server}}"
        rs.Open "UPDATE item SET name = 'x' WHERE id = 1", cn, adNeverDeclared, adNorThis
        Say rs.State
        rs.Open "SELECT name FROM item ORDER BY id", "DSN=OLD"
        Say rs.Fields("name") = "x"
        Say "a" + rs("name") + neverSet
        Set cn = CreateObject("ADODB.Connection.2.5")
        cn.Provider = "sqloledb" : cn.Properties("Data Source").Value = "OLD" : cn.Open
        {error_number("cn.Quit")}
        Say cn.State
    """) == ["0", "True", "ax", "438", "1"]


def test_errors_collection(on_duckdb):
    number, count, description = on_duckdb(f"""{OPEN}
        {error_number('cn.Execute "SELECT * FROM absent"')}
        Say cn.Errors.Count
        For Each problem In cn.Errors : Say problem.Description : Next
    """)
    assert (number, count) == ("-2147217865", "1")
    assert "absent" in description


def test_members_that_we_lack_are_refused_even_under_on_error(duckdb_url):
    script = f'{OPEN}On Error Resume Next\nsql = "SELECT 1" : x = Eval("cn.Execute(sql)").Index'
    assert "Recordset.Index is not supported" in failure(script, servers={"OLD": duckdb_url})


def test_an_unbound_server_is_never_dialled_nor_hidden():
    error = failure(f"On Error Resume Next\n{OPEN}")
    assert "line 3" in error
    assert "add `OLD: AIRFLOW_CONNECTION_ID`" in error


def test_passwords_reach_no_log_or_report(duckdb_url, caplog):
    caplog.set_level(logging.DEBUG, "airflow_provider_dts")
    script = """text = "Data Source=OLD;User ID=sa;Password=hunter2"
        Set cn = CreateObject("ADODB.Connection") : cn.Open text, "sa", "swordfish"
        Set DTSGlobalVariables("c") = cn : DTSGlobalVariables("text") = text : Say cn.ConnectionString
        MsgBox text & "swordfish" : Err.Raise 1, , text"""
    report = run_package(package_of(script), servers={"OLD": duckdb_url})
    assert report.globals["said"] == "Data Source=OLD;User Id=sa;|"
    assert "[s1] ***" in caplog.text
    for secret in ("hunter2", "swordfish"):
        assert secret not in report.model_dump_json() + caplog.text


def test_only_an_uncaught_harmless_drop_is_tolerated(duckdb_url):
    def first_step(body):
        return run_package(package_of(OPEN + body, "Say 1"), servers={"OLD": duckdb_url}).steps["s1"]

    assert first_step('cn.Execute "DROP TABLE absent"').tolerated
    caught = 'On Error Resume Next : cn.Execute "DROP TABLE absent"\nMain = 1 : Exit Function'
    assert first_step(caught).fails_run


def test_python_gets_the_same_objects(duckdb_url):
    step = python("""
cn = dts.create_object("ADODB.Connection")
cn.open("DSN=OLD")
rs = cn.execute("SELECT 6 * 7 AS answer")
dts.globals["said"] = f"{rs.fields.item('answer').value}|"
""")
    assert said(step, servers={"OLD": duckdb_url}) == ["42"]


def test_sql_dmo(database_url):
    name = database_url.rpartition("/")[2].removesuffix(".duckdb")
    script = f"""Set server = CreateObject("SQLDMO.SQLServer")
        server.LoginSecure = True : server.Connect "OLD"
        Set db = server.Databases("{name}")
        db.ExecuteImmediate "CREATE TABLE t (n int, s varchar(5) NULL) INSERT t VALUES (1, 'a'), (2, NULL)"
        Set r = db.ExecuteWithResults("SELECT n, s FROM t ORDER BY n")
        Say r.Rows & r.Columns & r.ColumnName(2) & r.GetColumnString(1, 2) & r.GetColumnString(2, 2)
        Say r.GetColumnLong(2, 1)
        For Each db In server.Databases
            If db.Name = "{name}" Then Say "listed"
        Next
        {error_number('Set db = server.Databases("absent")')}
        server.DisConnect"""
    assert said(script, servers={"OLD": database_url}) == ["22sa", "2", "listed", "-2147199728"]


def test_the_rest_of_sql_dmo_is_refused():
    with pytest.raises(LoadError, match=r"SQLServer\.Registry is not supported"):
        failure('x = CreateObject("SQLDMO.SQLServer").Registry')


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("{? = call next_of(1, ?)}", "7"),
        ("EXEC ? = next_of 1, ? OUTPUT -- counts", "7"),
        ("SELECT ? = 5, ? = 2", "5"),
    ],
)
def test_a_command_with_constants_beside_its_markers_gives_its_outputs(on_duckdb, text, status):
    assert on_duckdb(f"""{OPEN}
        cn.Execute "CREATE PROCEDURE next_of @n int, @next int OUTPUT AS SET @next = @n + 1 RETURN 7"
        Set c = CreateObject("ADODB.Command") : Set c.ActiveConnection = cn : c.CommandText = "{text}"
        c.Parameters.Append c.CreateParameter("status", adInteger, adParamReturnValue)
        c.Parameters.Append c.CreateParameter("next", adInteger, adParamOutput)
        c.Execute : Say c("status") : Say c("next")""") == [status, "2"]


def test_criteria_keep_a_fraction_and_sort_accents_with_their_letters():
    assert said("""Set rs = CreateObject("ADODB.Recordset")
        rs.Fields.Append "name", adVarWChar, 9 : rs.Fields.Append "n", adUnsignedTinyInt : rs.Open
        For Each name In Array("Zed", "Émile", "eve", "emile")
            rs.AddNew Array("name", "n"), Array(name, rs.RecordCount)
        Next
        rs.Sort = "name" : Say rs.GetString(, , "", ",")
        rs.Filter = "name = 'ÉMILE'" : Say rs.RecordCount
        rs.Filter = "n > 1.5" : Say rs.RecordCount""") == ["emile3,Émile1,eve2,Zed0,", "1", "2"]


def test_a_clone_sees_the_rows_that_its_original_adds_and_deletes(on_duckdb):
    assert on_duckdb(f"""{TABLE}
        rs.Open "SELECT id, name FROM item ORDER BY id", cn, adOpenStatic, adLockOptimistic
        Set twin = rs.Clone : twin.MoveNext
        rs.Delete : rs.AddNew "name", "jam"
        rs.AddNew : rs.CancelUpdate
        Say twin.GetString(, , "", ",") : Say twin.RecordCount""") == ["2Milk,3bread,4jam,", "3"]


def test_a_recordset_changes_rows_on_mysql(mariadb_url):
    script = f"""{OPEN}cn.Execute "CREATE TABLE t (n int, `two words` varchar(9))"
        cn.Execute "INSERT t VALUES (1, 'a'), (2, 'b')" : Set rs = CreateObject("ADODB.Recordset")
        rs.Open "SELECT * FROM t ORDER BY n", cn, adOpenStatic, adLockOptimistic
        rs.Delete : rs.MoveNext : rs.Update "two words", "c" : rs.AddNew "n", 3
        rs.Requery : Say rs.GetString(, , "", ",")"""
    assert said(script, servers={"OLD": mariadb_url}) == ["2c,3,"]
