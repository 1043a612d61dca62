"""Runs the exporter in our VBScript engine. DTS is our object model, and Windows and msdb are stand-ins."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

from airflow_provider_dts.cli.exporter import exporter_script
from airflow_provider_dts.formats.files import read_package
from airflow_provider_dts.formats.vb import evaluation
from airflow_provider_dts.model.settings import Settings
from airflow_provider_dts.scripting.objects.package import PackageObject
from airflow_provider_dts.scripting.objects.tasks import CopyObjectsObject
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.vbscript import ByRef, Host, HostObject, Script, ScriptError

# The columns that are read, and those whose names another table has too.
_JOB = "job_id uniqueidentifier"
_FREQUENCY = """name sysname, enabled int, freq_type int, freq_interval int, freq_subday_type int,
    freq_subday_interval int, freq_relative_interval int, freq_recurrence_factor int, active_start_date int,
    active_end_date int, active_start_time int, active_end_time int, date_created datetime"""
_JOB_TABLES = f"""
    CREATE TABLE sysoperators (id int, name sysname, email_address nvarchar(100), enabled tinyint)
    CREATE TABLE sysjobs ({_JOB}, name sysname, enabled tinyint, description nvarchar(512), start_step_id int,
        delete_level int, notify_level_email int, notify_email_operator_id int, notify_page_operator_id int,
        notify_netsend_operator_id int, date_created datetime)
    CREATE TABLE sysjobsteps ({_JOB}, step_id int, step_name sysname, subsystem nvarchar(40),
        command nvarchar(3200), database_name sysname NULL, cmdexec_success_code int,
        on_success_action tinyint, on_success_step_id int, on_fail_action tinyint, on_fail_step_id int,
        retry_attempts int, retry_interval int)
"""
MSDB = {
    2000: f"{_JOB_TABLES} CREATE TABLE sysjobschedules (schedule_id int, {_JOB}, {_FREQUENCY})",
    2005: f"""{_JOB_TABLES} CREATE TABLE sysjobschedules (schedule_id int, {_JOB})
        CREATE TABLE sysschedules (schedule_id int, {_FREQUENCY})""",
}
"""By the version of SQL Server."""


class Thing(HostObject):
    """An object whose members are its arguments: values, or functions."""

    def __init__(self, items=(), **members):
        self._items, self._members = items, {name.lower(): each for name, each in members.items()}

    def get_dynamic(self, name, args):
        if name.lower() in ("", "item", "count"):
            return self._items[args[0]] if args else len(self._items)
        found = self._members[name.lower()]
        return found(*args) if callable(found) else found.get_dynamic("", args) if args else found

    def put_dynamic(self, name, args, value):
        pass

    def __iter__(self):
        return iter(self._items)


class ListingTask(CopyObjectsObject):
    def get_object_for_transfer(self, index: int, name: ByRef, owner: ByRef, kind: ByRef):
        for each in self.part.objects[index : index + 1]:
            name.value, owner.value, kind.value = each.name, each.owner, {"view": 4, "table": 8}[each.type]


def live_package(file, values=None):
    """Return the objects that an export builds, as DTS would hold them: before we tidy the package."""
    roots, assembly = [], evaluation.Assembly
    with (
        patch.object(evaluation, "tidy"),
        patch.object(evaluation, "Assembly", lambda root, to: roots.append(root) or assembly(root, to)),
    ):
        read_package(file, Settings(), values)
    for position, connection in enumerate(roots[-1].connections, 1):
        connection.position = position  # The model keeps an ID only where it is not this.
    return _listing(roots[-1])


def objects_of(package):
    return _listing(PackageObject(package.model_copy(deep=True)))


def _listing(root):
    for task in root.tasks:
        if isinstance(task, CopyObjectsObject):
            task.__class__ = ListingTask
    return root


class Loader(HostObject):
    """DTS.Package2. It answers as the package that it has loaded, and takes no assignment."""

    def __init__(self, server):
        self._server, self._package = server, None

    def load_from_sql_server(self, server, user, password, flags, owner_password, guid: str, version, name):
        self._package = self._server.open(guid)

    def load_from_storage_file(self, path: str, password, guid: str):
        self._package = self._server.open(guid)

    def get_saved_package_infos(self, path: str):
        names = Path(path).read_text().split()
        return Thing([Thing(PackageID=f"{{{name}}}", PackageName=name) for name in names])

    def vb_get(self, name, args, references=None):
        return (self._package or super()).vb_get(name, args, references)


class QuitError(BaseException):
    pass


class OldServer(Host):
    """`packages` are by name, and None is one that has a password. A .dts file lists the names in it."""

    def __init__(self, packages, msdb_url=None, registry=(), **options):
        super().__init__(**options)
        self.said, self._packages, self._msdb_url, self._registry = [], packages, msdb_url, dict(registry)

    def export(self, *arguments):
        """Return the exit code."""

        def stop(code):
            self.code = code
            raise QuitError

        listed = Thing([*map(str, arguments)])
        self.variables = {"WScript": Thing(Arguments=listed, Echo=self.said.append, Quit=stop)}
        with suppress(QuitError):
            _script().start(self)
        return self.code

    def open(self, guid):
        return self._packages[guid.strip("{}")] or _fail("Access to package properties requires a password.")

    def create_object(self, prog_id):
        infos = Thing([Thing(Name=name, PackageID=f"{{{name}}}") for name in self._packages])
        return {
            "DTS.Package2": lambda: Loader(self),
            "DTS.Application": lambda: Thing(
                GetPackageSQLServer=lambda *_: Thing(EnumPackageInfos=lambda *_: infos)
            ),
            "WScript.Shell": lambda: Thing(RegRead=self._read_registry),
            "Scripting.FileSystemObject": _disk,
            "ADODB.Connection": self._connection,
        }[prog_id]()

    def _read_registry(self, path):
        return next((value for end, value in self._registry.items() if path.endswith(end)), None) or _fail(
            path
        )

    def _connection(self):
        if not self._msdb_url:
            nothing = Thing(EOF=True, Fields=Thing([Thing(Value="")]))
            return Thing(Open=lambda *_: None, Execute=lambda _: nothing, Close=lambda: None)
        database = Endpoint(self._msdb_url).open()

        def execute(sql):
            table = database.execute(Query(sql.replace("@@LANGUAGE", "'British'")), max_rows=10_000).rows
            rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))

            def fields(*index):
                pairs = zip(table.schema.names, rows[0], strict=True)
                found = [Thing(Name=name, Value=value) for name, value in pairs]
                return found[index[0]] if index else Thing(found)

            return Thing(EOF=lambda: not rows, MoveNext=lambda: rows.pop(0) and None, Fields=fields)

        return Thing(Open=lambda *_: None, Execute=execute, Close=database.close)


@cache
def _script():
    return Script(exporter_script())


def _fail(message):
    raise ScriptError(-2147220433, message)


def _disk():
    def entries(path, wanted):
        found = sorted(filter(wanted, Path(path).iterdir()))
        return Thing([Thing(Name=each.name, Path=str(each)) for each in found])

    def create(path, overwrite, is_unicode):
        file = Path(path).open("w" if overwrite else "x", encoding="utf-16" if is_unicode else "ascii")  # noqa: SIM115
        return Thing(Write=file.write, Close=file.close)

    return Thing(
        BuildPath=lambda folder, name: str(Path(folder, name)),
        CreateFolder=lambda path: Path(path).mkdir(),
        CreateTextFile=create,
        FileExists=lambda path: Path(path).is_file(),
        FolderExists=lambda path: Path(path).is_dir(),
        GetBaseName=lambda path: Path(path).stem,
        GetExtensionName=lambda path: Path(path).suffix[1:],
        GetFileName=lambda path: Path(path).name,
        GetFolder=lambda path: Thing(
            Files=entries(path, Path.is_file), SubFolders=entries(path, Path.is_dir)
        ),
        GetParentFolderName=lambda path: str(Path(path).parent),
    )
