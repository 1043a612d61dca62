"""Features with no peer. Each is timed at a usual size and at ten times that, to show how it grows."""

from xml.etree import ElementTree

from benchmarks import data
from benchmarks.harness import OURS, Bench, Case, Work, fingerprint

_GERMAN = """
    id, customer_id, translate(format('{:,.2f}', amount), ',.', '.,') AS amount,
    strftime(sold, '%d.%m.%Y %H:%M:%S') AS sold
"""
_PROCEDURE = """
    CREATE TABLE facts (id int PRIMARY KEY, total int)
    GO
    CREATE PROCEDURE book @id int, @amount int AS
        IF EXISTS (SELECT * FROM facts WHERE id = @id) UPDATE facts SET total = total + @amount WHERE id = @id
        ELSE INSERT INTO facts VALUES (@id, @amount)
    GO
    DECLARE @turn int, @id int SET @turn = 0
    WHILE @turn < {calls} BEGIN SET @id = @turn / 3 EXEC book @id, @turn SET @turn = @turn + 1 END
"""
_XML = """
Function Main()
    Set doc = CreateObject("MSXML2.DOMDocument")
    doc.loadXML "<orders/>"
    For i = 1 To {orders}
        Set order = doc.documentElement.appendChild(doc.createElement("order"))
        order.setAttribute "id", i
        order.appendChild(doc.createElement("customer")).text = "Smith & Sons " & i
    Next
    doc.save "orders.xml"
    doc.load "orders.xml"
    For i = doc.documentElement.childNodes.length - 1 To 0 Step -1
        Set order = doc.documentElement.childNodes.item(i)
        order.setAttribute "customer", UCase(order.selectSingleNode("customer").text)
        If i Mod 2 = 1 Then doc.documentElement.removeChild order
    Next
    doc.save "orders.xml"
    Main = DTSTaskExecResult_Success
End Function
"""
_JSCRIPT = r"""
function Main() {
    DTSDestination("id") = DTSSource("id");
    DTSDestination("name") = String(DTSSource("last_name")).replace(/\s+$/, "") + "/" + DTSSource("zip");
    DTSDestination("amount") = parseInt(DTSSource("quantity"), 10) * 3;
    return DTSTransformStat_OK;
}
"""
_JSCRIPT_IN_SQL = "id, rtrim(last_name) || '/' || zip, quantity::int * 3"


def german_text(bench: Bench, shape: str, rows: int) -> Work:
    file = bench.folder / f"german_{rows}.csv"
    data.seeded_rows(shape, rows).select(_GERMAN).write_csv(str(file), header=True, sep=";")
    settings = {"locale": "de-DE"}
    timers = bench.one_step(f"german_{rows}", data.pump(), None, settings, source=file, target=bench.target)
    return data.exact_copy(bench, shape, rows, timers)


def procedure_calls(bench: Bench, _shape: str, calls: int) -> Work:
    task = {"execute_sql": {"connection": "target", "sql": _PROCEDURE.format(calls=calls)}}
    totals = f"(SELECT turn / 3, sum(turn)::int FROM generate_series(0, {calls - 1}) turn GROUP BY 1)"
    return Work(
        bench.one_step(f"procedure_{calls}", task, target=bench.target),
        bench.empty_target,
        lambda: fingerprint(bench.target, "facts"),
        fingerprint(bench.source, totals),
    )


def xml_document(bench: Bench, _shape: str, orders: int) -> Work:
    name = f"xml_{orders}"
    file = bench.dags / name / "orders.xml"
    return Work(
        bench.one_step(name, {"script": {"code": _XML.format(orders=orders)}}),
        lambda: file.unlink(missing_ok=True),
        lambda: [order.attrib for order in ElementTree.parse(file).getroot()],
        [{"id": str(i), "customer": f"SMITH & SONS {i}"} for i in range(1, orders + 1, 2)],
    )


def jscript_rows(bench: Bench, shape: str, rows: int) -> Work:
    task = data.pump(transformations=[{"type": "script", "language": "jscript", "code": _JSCRIPT}])
    table, file = data.source_table(bench, shape, rows), data.csv_file(bench, shape, rows)
    return Work(
        bench.one_step(f"jscript_{rows}", task, source=file, target=bench.target),
        lambda: bench.empty_target("CREATE TABLE facts (id int, name varchar(70), amount int)"),
        lambda: fingerprint(bench.target, "facts"),
        fingerprint(bench.source, f"(SELECT {_JSCRIPT_IN_SQL} FROM {table} p)"),
    )


CASES = {
    "german": Case("Rows of German dates and amounts to PostgreSQL", german_text, OURS, ["timed"]),
    "procedure": Case(
        "Calls of a procedure that updates or inserts", procedure_calls, OURS, most_rows=100_000
    ),
    "xml": Case("XML elements built, saved, read and removed", xml_document, OURS, most_rows=500_000),
    "jscript": Case("Rows through a JScript transformation", jscript_rows, OURS, ["people"], 2_000_000),
}
