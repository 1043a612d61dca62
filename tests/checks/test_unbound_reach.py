import json

import pytest

from airflow_provider_dts.checks.unbound_reach import escapes
from airflow_provider_dts.cli.main import main
from tests.support.packages import package_of, sql, write


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("SELECT * FROM Hq.Sales.dbo.Orders", "linked server Hq."),
        ("SELECT * FROM a, [HQ\\One].[My db]..t", "linked server HQ\\One."),
        ("INSERT Hq...t SELECT 1", "linked server Hq."),
        ("EXEC @status = Hq.db.dbo.p", "linked server Hq."),
        ("EXEC('DELETE Hq.db.dbo.t')", "linked server Hq."),
        ("CREATE PROCEDURE p AS SELECT * FROM Hq.master.dbo.sysobjects", "linked server Hq."),
        ("EXEC('SELECT 1' + ' FROM Hq.db.dbo.t WHERE a = ''' + @a + '''')", "linked server Hq."),
        ("SELECT 1 AS openquery, 'no_xp_cmdshell'", None),
        ("SELECT * FROM openquery (Hq, 'x')", "OPENQUERY"),
        ("SELECT * FROM OpenRowset('SQLOLEDB', 'Hq';'sa';'secret', 'x')", "OPENROWSET"),
        ("EXEC master..XP_CMDSHELL 'dir'", "xp_cmdshell"),
        ("SELECT 1, db.dbo.t.a FROM db.dbo.t WHERE 1 = db.dbo.t.b ORDER BY 1, db.dbo.t.a", None),
        ("-- EXEC xp_cmdshell\n/* FROM a.b.c.d */ SELECT 'from 10.0.0.1'", None),
    ],
)
def test_sql(text, found):
    package = package_of({"go": sql(text)})
    messages = [problem.message for problem in escapes(package)]
    assert [found in message for message in messages] == [True] * bool(found)
    assert "secret" not in str(messages)


def test_check_lists_each_with_its_line(tmp_path, capsys):
    file = write(
        tmp_path / "p.yaml",
        """
        dts: 1
        name: P
        log_connection: db
        connections: {db: }
        steps:
          zip:
            execute_process: {command: zip.exe -P secret}
          mail:
            send_mail: {to: a@example.com}
          get:
            ftp: {site: old.invalid, files: a, destination: .}
          shell:
            script:
              code: |
                Function Main() ' not "WScript.Shell"
                  Set s = CreateObject("WScript.Shell")
                  q = "EXEC xp_cmdshell 'dir'"
                End Function
        """,
    )

    def check(*bindings):
        assert main(["check", str(file), "--json", *bindings]) == 0
        (package,) = json.loads(capsys.readouterr().out)["packages"]
        return {
            each["line"]: each["message"] for each in package["problems"] if each["severity"] == "warning"
        }

    found = check()
    expected = {
        4: "not bound",
        7: "starts zip.exe.",
        9: "No mail",
        11: "FTP site",
        16: "WScript",
        17: "xp_cmd",
    }
    assert found.keys() == expected.keys() and all(expected[line] in found[line] for line in found)
    bound = [
        "--conn",
        "mail=smtp://new.invalid?from=a@example.com",
        "--server",
        "old.invalid=ftp://new.invalid",
    ]
    assert check(*bound, "--conn", "db=x.duckdb").keys() == {7, 16, 17}
