"""Small packages on one database, and what `dts check` says of them."""

import json

from airflow_provider_dts.cli.main import main
from tests.support.packages import write

TABLES = """
    CREATE TABLE orders (id int, amount money) CREATE TABLE copies (id int, amount money)
    INSERT orders VALUES (1, 2)
"""
FEED = {"source": "feed", "source_table": "feed", "destination": "db"}


def sql(text, **more):
    return {"execute_sql": {"connection": "db", "sql": text}} | more


def pump(table, **fields):
    source = {} if "source_sql" in fields else FEED
    return {
        "data_pump": {"source": "db", "destination": "db", **source, "destination_table": table, **fields}
    }


def row_script(line):
    code = f"Function Main()\n{line}\nMain = DTSTransformStat_OK\nEnd Function"
    return pump("copies", transformations=[{"type": "script", "code": code}])


def script(line):
    return {"script": {"code": f"Function Main()\n{line}\nMain = DTSTaskExecResult_Success\nEnd Function"}}


def package_file(folder, steps, name="p", feed="id,amount\n1,2\n", **fields):
    """Each step comes after the one before it, unless it says otherwise."""
    write(folder / "feed.csv", feed)
    chained = {f"s{at}": {"after": [f"s{at - 1}"] * bool(at)} | step for at, step in enumerate(steps)}
    connections = {"db": {"server": "OLD"}, "other": {"server": "OLD"}, "feed": {"file": "feed.csv"}}
    package = {"dts": 1, "name": name, "connections": connections | fields.pop("connections", {})}
    return write(folder / f"{name}.yaml", json.dumps(package | {"steps": chained} | fields, indent=1))


def check(capsys, file, url, *options):
    capsys.readouterr()
    main(["check", "--json", str(file), "--server", f"OLD={url}", *options])
    (package,) = json.loads(capsys.readouterr().out)["packages"]
    return package["verdict"], " ".join(
        each["message"] for each in package["problems"] + package["unchecked"]
    )
