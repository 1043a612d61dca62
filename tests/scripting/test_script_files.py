import pytest

from tests.support.scripts import error_number, failure, said

FSO = 'Set fso = CreateObject("Scripting.FileSystemObject")\n'


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "c" / "Data").mkdir(parents=True)
    (folder / "B.txt").write_bytes(b"caf\xe9\x81\r\nsecond\nlast")
    (folder / "a.csv").write_bytes(b"")
    (folder / "Old").mkdir()
    return folder


@pytest.fixture
def script(data):
    return lambda body: said(FSO + body, paths={"C:": str(data.parent), r"\\host\share": str(data)})


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_reading(script):
    assert script(rf"""Set f = fso.OpenTextFile("c:\DATA\b.TXT")
        Say f.Read(2) & f.Column & f.AtEndOfLine : Say f.ReadLine : f.SkipLine : Say f.Line & f.ReadAll
        Say f.AtEndOfStream
        {error_number("f.ReadLine")}
        {error_number('f.Write "x"')}""") == ["ca3False", "fé\x81", "3last", "True", "62", "54"]


def test_writing_in_each_encoding(script, data):
    assert script(rf"""Set f = fso.CreateTextFile("C:\data\ansi.txt") : f.WriteLine "é" : f.WriteBlankLines 1
        {error_number("f.Write ChrW(20013)")}
        f.Close : fso.OpenTextFile("C:\data\ANSI.txt", ForAppending).Write 1.5
        fso.CreateTextFile("C:\data\wide.txt", True, True).Write ChrW(20013)
        fso.OpenTextFile("C:\data\wide.txt", ForAppending, True, TristateTrue).Write "x"
        Say fso.OpenTextFile("C:\data\wide.txt", 1, False, TristateUseDefault).ReadAll""") == ["5", "中x"]
    assert (data / "ansi.txt").read_bytes() == b"\xe9\r\n\r\n1.5"
    assert (data / "wide.txt").read_bytes() == b"\xff\xfe" + "中x".encode("utf-16-le")


def test_paths_come_back_as_the_script_wrote_them(script, data):
    assert script(rf"""For Each f In fso.GetFolder("c:\data\").Files : Say f.Path & " " & f.Size : Next
        For Each f In fso.GetFolder("\\host\share").SubFolders : Say f : Next
        Set f = fso.GetFile("C:\data\b.txt")
        Say f.Name & f.ParentFolder.Path & f.Drive.DriveLetter & IsDate(f.DateLastModified)
        Say fso.GetFolder("{data}").Files("A.CSV").Path
        Say fso.DriveExists("C") & fso.DriveExists("D:") & fso.Drives.Count & fso.GetDrive("C:").IsReady
    """) == [
        *[r"c:\data\a.csv 0", r"c:\data\B.txt 18", r"\\host\share\Old", r"B.txtC:\dataCTrue"],
        *[f"{data}/a.csv", "TrueFalse1True"],
    ]


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (r'BuildPath("D:\a", "b")', r"D:\a\b"),
        (r'BuildPath("D:\a\", "\b")', r"D:\a\b"),
        (r'GetBaseName("D:\a.b\c.tar.gz")', "c.tar"),
        (r'GetExtensionName("D:\a.b\c")', ""),
        (r'GetFileName("D:\a\b\")', "b"),
        (r'GetParentFolderName("D:\a")', "D:\\"),
        (r'GetParentFolderName("D:\")', ""),
        (r'GetDriveName("\\h\s\x")', r"\\h\s"),
        (r'GetAbsolutePathName("D:\a\..\b")', r"D:\b"),
        ('FileExists("")', "False"),
        ('FolderExists("")', "False"),
    ],
)
def test_path_text(call, result):
    assert said(f"{FSO}Say fso.{call}") == [result]


def test_copying_moving_and_deleting(script, data):
    script(r"""fso.CopyFile "C:\data\*.*", "C:\data\old"
        fso.CopyFolder "C:\data\old", "C:\data\copy"
        fso.MoveFile "C:\data\b.txt", fso.CreateFolder("C:\data\new") & "\"
        Set f = fso.GetFile("C:\data\a.csv") : f.Name = "A.CSV" : f.Name = "c.csv" : Say f
        fso.DeleteFile "C:\data\copy\*.TXT"
        fso.DeleteFolder "C:\data\old\" """)
    assert names(data) == ["c.csv", "copy", "new"]
    assert (names(data / "copy"), names(data / "new")) == (["a.csv"], ["B.txt"])


@pytest.mark.parametrize(
    ("call", "number"),
    [
        (r'OpenTextFile "C:\data\absent"', 53),
        (r'OpenTextFile "C:\data\absent", ForWriting', 53),
        (r'OpenTextFile "C:\absent\x", ForWriting, True', 76),
        (r'CreateTextFile "C:\data\b.txt", False', 58),
        (r'CreateFolder "C:\DATA"', 58),
        (r'MoveFile "C:\data\a.csv", "C:\data\b.txt"', 58),
        (r'CopyFile "C:\data\a.csv", "C:\data\b.txt", False', 58),
        (r'CopyFile "C:\data\a.csv", "C:\data\old"', 70),
        (r'CopyFolder "C:\data", "C:\data\old\"', 5),
        (r'DeleteFile "C:\data\*.xls"', 53),
        (r'GetFile("C:\data\b.txt").Attributes = 1 : fso.DeleteFile "C:\data\b.txt"', 70),
        (r'DeleteFolder "C:\"', 70),
        ('DeleteFolder ""', 76),
    ],
)
def test_errors_have_windows_numbers_and_change_nothing(script, data, call, number):
    assert script(error_number(f"fso.{call}")) == [str(number)]
    assert names(data) == ["B.txt", "Old", "a.csv"]
    assert (data / "B.txt").stat().st_size == 18


@pytest.mark.parametrize(("path", "message"), [(r"E:\x", "is not mapped"), (r"\x", "has no drive")])
def test_a_path_that_leads_nowhere_is_not_a_missing_file(path, message):
    assert message in failure(f'{FSO}On Error Resume Next\nSay fso.FileExists("{path}")')


def test_a_copied_folder_replaces_namesakes_in_any_letter_case(script, data):
    (data.parent / "New" / "OLD").mkdir(parents=True)
    (data.parent / "New" / "b.TXT").write_text("new")
    assert script(r'fso.CopyFolder "C:\New", "C:\Data" : Say fso.OpenTextFile("C:\Data\B.txt").ReadAll') == [
        "new"
    ]
    assert names(data) == ["B.txt", "Old", "a.csv"]


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("*.", {"log"}),
        ("log??.t??", {"log.t", "log1.txt", "log12.txt"}),
        ("lo?", {"log"}),
        ("l*g", {"log"}),
        ("log.*", {"log", "log.t"}),
        ("log.t.*", {"log.t"}),
        ("l?g1?.*", {"log1.txt", "log12.txt"}),
    ],
)
def test_wildcards_match_as_on_windows(script, data, pattern, gone):
    made = {"log", "log.t", "log1.txt", "log12.txt", "log123.txt"}
    for name in made:
        (data / "Old" / name).touch()
    script(rf'fso.DeleteFile "C:\Data\Old\{pattern}" : Say 1')
    assert set(names(data / "Old")) == made - gone
