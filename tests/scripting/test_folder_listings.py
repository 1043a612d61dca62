"""A script that works through a folder does not list it for each file, yet sees what others put there."""

import os

from airflow_provider_dts import DataPump, Script, run_package
from airflow_provider_dts.model.base import Origin
from airflow_provider_dts.stores.files import folders
from airflow_provider_dts.stores.files.folders import changing, file_in, remembering_names
from tests.support.packages import package_of

MOVING = r"""
Function Main()
    Set fso = CreateObject("Scripting.FileSystemObject")
    Set doc = CreateObject("MSXML2.DOMDocument")
    For Each file In fso.GetFolder("in").Files
        name = file.Name
        If fso.FileExists("out\" & name) Then Err.Raise 5
        fso.CopyFile file.Path, "out\copy of " & name
        fso.CreateTextFile("out\note on " & name).Close
        fso.MoveFile file.Path, "out\" & name
        If Not fso.FileExists("out\" & UCase(name)) Then Err.Raise 6
        fso.DeleteFile "out\COPY OF " & name
        fso.CreateFolder "out\new " & name
        fso.MoveFolder "out\NEW " & name, "out\folder " & name
        doc.save "out\" & name & ".xml"
    Next
    Main = DTSTaskExecResult_Success
End Function
"""
FILE_FOR_EACH_ROW = r"""
Function Main()
    CreateObject("Scripting.FileSystemObject").CreateTextFile("out\" & DTSSource("name")).Close
    Main = DTSTransformStat_SkipRow
End Function
"""


def test_a_loop_lists_its_folder_once(tmp_path, monkeypatch):
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    for number in range(20):
        (tmp_path / "in" / f"f{number}.txt").touch()
    listed, listdir = [], os.listdir
    monkeypatch.setattr(folders, "_LISTING_SECONDS", 1e6)
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    package = package_of({"move": Script(code=MOVING)})
    package.read_from(Origin(tmp_path / "test.yaml"))
    assert run_package(package).steps["move"].error is None
    assert listed.count(tmp_path / "out") == 1
    assert len(listdir(tmp_path / "out")) == 80


def test_a_pump_lists_a_folder_once(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    (tmp_path / "in.csv").write_text("name\n" + "".join(f"f{number}.txt\n" for number in range(20)))
    listed, listdir = [], os.listdir
    monkeypatch.setattr(folders, "_LISTING_SECONDS", 1e6)
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    script = {"type": "script", "code": FILE_FOR_EACH_ROW}
    tables = {"source_table": "in", "destination_table": "none"}
    pump = DataPump(source="in", destination="none", transformations=[script], **tables)
    package = package_of({"load": pump}, connections={"in": {}, "none": {}})
    package.read_from(Origin(tmp_path / "test.yaml"))
    files = {name: str(tmp_path / f"{name}.csv") for name in package.connections}
    assert run_package(package, connections=files).first_error is None
    assert (listed.count(tmp_path / "out"), len(listdir(tmp_path / "out"))) == (1, 20)


def test_what_others_add_is_found_in_any_case(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_LISTING_SECONDS", 1e6)
    with remembering_names():
        ours, known = file_in(tmp_path, "ours.txt"), tmp_path.stat().st_ctime_ns
        while tmp_path.stat().st_ctime_ns == known:  # Until the folder's clock ticks.
            (tmp_path / "DATA.CSV").unlink(missing_ok=True)
            (tmp_path / "DATA.CSV").touch()
        with changing(ours):
            ours.touch()
        assert file_in(tmp_path, "data.csv").name == "DATA.CSV"
