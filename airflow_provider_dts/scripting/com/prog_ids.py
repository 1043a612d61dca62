"""What CreateObject can make."""

from __future__ import annotations

from importlib.metadata import EntryPoint
from typing import TYPE_CHECKING

from airflow_provider_dts.entry_points import find_plugin, without_version
from airflow_provider_dts.errors import UnsupportedError

if TYPE_CHECKING:
    from airflow_provider_dts.vbscript import HostObject

GROUP = "airflow_provider_dts.prog_ids"

PACKAGES = ("dts.package", "dts.package2")
XML_DOCUMENTS = (
    *(
        "microsoft.xmldom",
        "microsoft.freethreadedxmldom",
        "msxml.domdocument",
        "msxml.freethreadeddomdocument",
    ),
    *("msxml2.domdocument", "msxml2.freethreadeddomdocument"),
)
WEB_CLIENTS = {
    "microsoft.xmlhttp": "BrowserRequest",
    "msxml.xmlhttprequest": "BrowserRequest",
    "msxml2.xmlhttp": "BrowserRequest",
    "msxml2.serverxmlhttp": "ServerRequest",
    "winhttp.winhttprequest": "WinHttpRequest",
}
# A ProgID's version is ignored, unless it is listed.
_BUILT_IN = {
    **dict.fromkeys(PACKAGES, "scripting.objects.loaded_package:LoadedPackage"),
    **dict.fromkeys(XML_DOCUMENTS, "scripting.com.msxml.document:Document"),
    **{
        f"{prog_id}.{version}.0": "scripting.com.msxml.document:XPathDocument"
        for prog_id in XML_DOCUMENTS
        for version in (4, 5, 6)
    },
    **{prog_id: f"scripting.com.web_requests:{name}" for prog_id, name in WEB_CLIENTS.items()},
    "adodb.command": "scripting.com.ado.command:Command",
    "adodb.connection": "scripting.com.ado.connection:Connection",
    "adodb.parameter": "scripting.com.ado.parameters:Parameter",
    "adodb.recordset": "scripting.com.ado.recordset:Recordset",
    "adodb.stream": "scripting.com.ado.stream:Stream",
    "adox.catalog": "scripting.com.ado.catalog:Catalog",
    "adox.column": "scripting.com.ado.catalog:CatalogColumn",
    "adox.table": "scripting.com.ado.catalog:CatalogTable",
    "ador.recordset": "scripting.com.ado.recordset:Recordset",
    "cdo.configuration": "scripting.com.cdo:Configuration",
    "cdo.message": "scripting.com.cdo:Message",
    "cdonts.newmail": "scripting.com.cdo:NewMail",
    "msxml2.xsltemplate": "scripting.com.msxml.template:XslTemplate",
    "scripting.dictionary": "vbscript.library.containers:Dictionary",
    "scripting.filesystemobject": "scripting.com.filesystem.system:FileSystemObject",
    "sqldmo.sqlserver": "scripting.com.dmo:SqlServer",
    "sqldmo.sqlserver2": "scripting.com.dmo:SqlServer",
    "vbscript.regexp": "vbscript.library.regexp:RegExp",
    "wscript.network": "scripting.com.wscript:Network",
    "wscript.shell": "scripting.com.wscript:Shell",
}
# By library, members that we lack and whose names mean nothing else, so that they are refused before a run.
LACKING = {
    "adodb": "CommandStream CompareBookmarks Resync",
    "cdo": "AddBodyPart AddRelatedBodyPart CreateMHTMLBody GetDecodedContentStream",
    "cdonts": "AttachURL",
    "scripting": "GetFileVersion GetStandardStream",
    "sqldmo": "AttachDB BackupDevices DetachDB EnumProcesses JobServer KillProcess LinkedServers Logins",
    "wscript": """AddPrinterConnection AddWindowsPrinterConnection AppActivate CreateShortcut
        EnumNetworkDrives EnumPrinterConnections MapNetworkDrive RegDelete RegRead RegWrite
        RemoveNetworkDrive RemovePrinterConnection SendKeys SetDefaultPrinter SpecialFolders""",
}
LACKING_NAMES = frozenset(" ".join(LACKING.values()).lower().split())
# By the start of a ProgID: the Windows application that it needs, and what to do without it.
_APPLICATIONS = {
    ("excel.",): ("Excel", "Read or write the workbook with a pump, or in a Python script."),
    ("outlook.", "mapi."): ("Outlook", "Send the mail with CDO.Message, or with a Send Mail step."),
    ("access.", "word.", "powerpoint."): ("Office", "Do this with ADO, or in a Python script."),
    ("dso.", "adomd."): ("Analysis Services", "Process the cube from a task of its own."),
    ("wbemscripting.",): ("WMI", "Do this in a Python script."),
}


def create_object(prog_id: str) -> HostObject:
    if (maker := _maker(prog_id)) is None:
        raise UnsupportedError(prog_id_refusal(prog_id))
    made: HostObject = maker.load()()
    return made


def class_of(prog_id: str) -> type[HostObject] | None:
    """Return the built-in class of a ProgID, which this imports."""
    return maker.load() if prog_id.lower() in _BUILT_IN and (maker := _maker(prog_id)) else None


def prog_id_refusal(prog_id: str) -> str | None:
    """Return why the object cannot be created, or None if it can. This imports nothing."""
    if _maker(prog_id):
        return None
    for starts, (application, advice) in _APPLICATIONS.items():
        if prog_id.strip().lower().startswith(starts):
            return f"CreateObject({prog_id!r}) is not supported, as it needs {application}. {advice}"
    return (
        f"CreateObject({prog_id!r}) is not supported. Do this in a Python script, or register a class "
        f"under that name in the entry point group {GROUP}."
    )


def get_object_refusal(name: str) -> str:
    # A moniker can hold a password after its scheme.
    return f"GetObject({name.partition(':')[0]!r}) is not supported. Do this in a Python script."


def _maker(prog_id: str) -> EntryPoint | None:
    key = prog_id.strip().lower()
    if target := _BUILT_IN.get(key) or _BUILT_IN.get(without_version(key)):
        return EntryPoint(key, f"airflow_provider_dts.{target}", GROUP)
    return find_plugin(GROUP, key)
