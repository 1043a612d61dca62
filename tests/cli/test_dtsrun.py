import pytest

from airflow_provider_dts.cli.dtsrun import main
from tests.support.packages import write

PACKAGE = """
    dts: 1
    name: Nightly Load
    globals: {Value: null}
    steps:
      save:
        script:
          language: python
          code: |
            def main(dts):
                dts.path("seen.txt").write_text(repr(dts.globals["Value"]))
                return dts.globals["Value"] != "fail"
"""


@pytest.fixture
def seen(tmp_path, monkeypatch):
    write(tmp_path / "jobs" / "nightly.yaml", PACKAGE)
    write(tmp_path / "dts-settings.yaml", "dts_settings: 1\nchildren: {'{AB-12}': nightly}")
    monkeypatch.setenv("DTS_PACKAGES", str(tmp_path))
    return tmp_path / "jobs" / "seen.txt"


@pytest.mark.parametrize(
    "line",
    [
        ["/S", "OLDSQL", "/E", "/N", "Nightly Load"],
        ["/Soldsql", "/Usa", "/P", "/nnightly load", "/W", "0"],
        ["-S", "(local)", "-U", "sa", "-P", "secret", "-N", '"Nightly Load"', "/M", "secret"],
        ["/G", "{ab-12}", "/V", "{0}"],
        ["/F", r"D:\Packages\NIGHTLY.dts"],
        ["/F", "nightly.dts", "/N", "nightly load"],
        ["/F", "{folder}/nightly.yaml"],
        ["/F{folder}/nightly.yaml"],
    ],
)
def test_job_lines_find_their_package(seen, line):
    assert main([part.replace("{folder}", str(seen.parent)) for part in line]) == 0
    assert seen.read_text() == "None"


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("Value:8=a=b:c", "'a=b:c'"),
        ('"Value":"8"="two words"', "'two words'"),
        ("Value:8=", "''"),
        ("Value=007", "'007'"),
        ("Value:3=-12", "-12"),
        ("Value:5=1.5", "1.5"),
        ("Value:14=1.10", "Decimal('1.10')"),
        ("Value:7=12/31/2001", "datetime.datetime(2001, 12, 31, 0, 0)"),
        ("Value:11=-1", "True"),
    ],
)
def test_globals_have_their_type_ids(seen, argument, value):
    assert main(["/N", "nightly", "/A", argument]) == 0
    assert seen.read_text() == value


def test_day_and_month_are_never_swapped_on_a_guess(seen, capsys):
    line = ["/N", "nightly", "/A", "Value:7=01/02/2004"]
    assert main(line) == 2
    assert "`locale`" in capsys.readouterr().err
    write(
        seen.parent.parent / "dts-settings.yaml", "dts_settings: 1\npackages: {Nightly Load: {locale: en-GB}}"
    )
    assert main(line) == 0
    assert seen.read_text() == "datetime.datetime(2004, 2, 1, 0, 0)"


def test_a_failed_step_gives_1(seen):
    assert main(["/N", "nightly", "/AValue:8=fail"]) == 1


def test_a_global_that_the_package_does_not_use_is_accepted_with_a_word(seen, capsys):
    assert main(["/N", "nightly", "/A", "value:8=x"]) == 0
    assert "does not use the global 'value'" in capsys.readouterr().err


def test_no_execute_only_loads(seen):
    assert main(["/N", "nightly", "/!X"]) == 0
    assert not seen.exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (["/~Z0x1234ABCD"], "/!X /!C"),
        (["/~S", "0x12", "/~N", "0x34"], "encrypted"),
        (["/N", "nightly", "/!D"], "Delete the package's file"),
        (["/N", "nightley"], "Did you mean 'nightly'?"),
        (["/F", "nightly.dts", "/N", "Weekly Load"], "not 'Weekly Load'"),
        (["/S", "OLDSQL"], "Name a package"),
        (["/N", "nightly", "/A", "Value:3=hunter2"], "not of type 3"),
        (["/N", "nightly", "/A", "Value:99=1"], "not a type id"),
        (["/N", "nightly", "hunter2"], "Argument 3 is not a switch"),
    ],
)
def test_a_wrong_line_gives_2(seen, capsys, line, message):
    assert main(line) == 2
    assert message in (error := capsys.readouterr().err)
    assert "hunter2" not in error
    assert not seen.exists()
