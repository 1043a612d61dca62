import pytest

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.bulk_insert import BulkInsert
from tests.support.packages import query, run

ROWS = [(1, "Zoë"), (2, None)]


@pytest.fixture
def load(tmp_path, duckdb_url):
    def load(content, fields=None, url=duckdb_url, columns="id int, name nvarchar(9) NULL", **options):
        query(url, f"CREATE TABLE t ({columns})")
        (tmp_path / "in.dat").write_bytes(content if isinstance(content, bytes) else content.encode("cp437"))
        if fields:
            lines = ["8.0", str(len(fields)), *(f"{n} {field} x" for n, field in enumerate(fields, 1))]
            (tmp_path / "in.fmt").write_text("\r\n".join(lines))
            options["format_file"] = str(tmp_path / "in.fmt")
        task = BulkInsert(connection="db", table="t", file=str(tmp_path / "in.dat"), **options)
        return run({"load": task}, url).steps["load"], query(url, "SELECT * FROM t ORDER BY id")

    return load


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1\tZoë\r\n2\t\r\n", {}),
        ("1\tZoë\r\n2\t", {"field_terminator": r"\t", "row_terminator": r"\n"}),
        ("1||Zoë\n2||\n", {"field_terminator": "||", "row_terminator": "0x0A"}),
        ("1,Zoë,2,,", {"field_terminator": ",", "row_terminator": ","}),
        ("8,9,1,Zoë,2,,", {"field_terminator": ",", "row_terminator": ",", "first_row": 2}),
        ("1\tZoë\n2\t\n".encode("cp1252"), {"code_page": "ACP"}),
        ("1\tZoë\n2\t\n".encode(), {"code_page": "65001"}),
        ("1\tZoë\n2\t\n".encode("utf-16-le"), {"file_type": "widechar", "field_terminator": r"\t\0"}),
        ("Title\n\n1\tZoë\n2\t\nTotal\n", {"first_row": 3, "last_row": 4, "max_errors": 0}),
    ],
)
def test_terminators_code_pages_and_row_ranges(load, content, options):
    outcome, rows = load(content, **options)
    assert (outcome.error, outcome.rows, rows) == (None, 2, ROWS)


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("Zoë,x,1\r\n,y,2\r\n", ['SQLCHAR 0 9 "," 2', 'SQLCHAR 0 9 "," 0', r'SQLCHAR 0 9 "\r\n" 1']),
        ("1 Zoë\r\n2    \r\n", ['SQLCHAR 0 2 "" 1', r'SQLCHAR 0 3 "\r\n" 2']),
        ("1 Zoë\r\n2    \r\n", ['SQLCHAR 0 2 "" 1', 'SQLCHAR 0 3 "" 2', 'SQLCHAR 0 2 "" 0']),
        ("1 Zoë\r\n2    \r\n", ['SQLCHAR 0 2 "" 1', 'SQLCHAR 0 3 "" 2', r'SQLCHAR 0 0 "\r\n" 0']),
        ('"1","Zoë"\n"2",""\n', [r'SQLCHAR 0 0 "\"" 0', r'SQLCHAR 0 9 "\",\"" 1', r'SQLCHAR 0 9 "\"\r\n" 2']),
        ("1,Zoë\r\n2,\r\n".encode("utf-16"), [r'SQLNCHAR 0 8 ",\0" 1', r'SQLNCHAR 0 8 "\r\0\n\0" 2']),
    ],
)
def test_format_files(load, content, fields):
    outcome, rows = load(content, fields, max_errors=0)
    assert (outcome.error, rows) == (None, ROWS)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (['SQLINT 0 4 "" 1'], "in.fmt:3: Native fields (SQLINT"),
        (['SQLCHAR 2 4 "" 1'], "prefix of 2"),
        ([r'SQLCHAR 0 4 "\n" 3'], "from 1 to 2"),
        (["SQLCHAR 0 4 , 1"], "in.fmt:3: This is not a field"),
        (
            ['SQLCHAR 0 4 ";" 1', 'SQLCHAR 0 4 "," 2', r'SQLCHAR 0 4 "\n" 0'],
            "Field 1 has no ';' after it: 1,a",
        ),
    ],
)
def test_mistakes_in_a_format_file(load, fields, cause):
    assert cause in load("1,a\n", fields, max_errors=0)[0].error


def test_quotes_are_data_and_nul_is_empty_text(load):
    assert load('1\t"a"\n2\t\0\n')[1] == [(1, '"a"'), (2, "")]


def test_bad_rows_are_rejected_up_to_the_limit(load, database_url):
    outcome, rows = load("1\tZoë\nx\ta\n3\n2\t\n", url=database_url)
    assert (outcome.result, outcome.rows_rejected, rows) == ("success", 2, ROWS)


def test_finished_batches_survive_a_failure(load):
    outcome, rows = load("1\tZoë\n2\t\n3\tc\n4\td\te\n", batch_size=2, max_errors=0)
    assert "Line 4" in outcome.error
    assert rows == ROWS


@pytest.mark.parametrize(("keep", "expected"), [(False, [(1, "none")]), (True, [(7, None)])])
def test_identities_and_nulls(load, database_url, keep, expected):
    columns = "id int IDENTITY, name varchar(9) NULL DEFAULT 'none'"
    assert (
        load("7\t\n", url=database_url, columns=columns, keep_identity=keep, keep_nulls=keep)[1] == expected
    )


def test_a_row_of_bare_terminators_is_a_row_of_nulls(load):
    assert load("\t\n\n", columns="id int NULL, name text NULL")[1] == [(None, None)]


def test_an_empty_file_loads_nothing(load):
    outcome, rows = load("")
    assert (outcome.result, rows) == ("success", [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"file_type": "native"}, "`native` is not supported"), ({"code_page": "9"}, "'9'")],
)
def test_refusals_come_before_the_run(load, options, cause):
    with pytest.raises(DtsError, match=cause):
        load("", **options)
