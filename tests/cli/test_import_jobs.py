import random
from types import SimpleNamespace

import pytest

from airflow_provider_dts import load_dags, run_package
from airflow_provider_dts.cli.main import main
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.agent.flow import JobFlow
from airflow_provider_dts.formats.agent.jobs import JobScript
from airflow_provider_dts.formats.files import find_settings, read_package
from tests.support.loopback import smtp_server
from tests.support.packages import python, query, write
from tests.support.task_instance import TaskInstance

CHILD = """
    dts: 1
    name: {}
    globals: {{Region: None, Year: 0}}
    connections: {{db: {{server: (local)}}}}
    steps:
      only:
        execute_sql: {{connection: db, sql: 'INSERT seen VALUES (?, ?)', parameters: [Region, Year]}}
"""
NIGHTLY = "@freq_type = 4, @freq_interval = 1, @active_start_date = 20040101, @active_start_time = 61500"
CHECK = "IF (@@ERROR <> 0 OR @ReturnCode <> 0) GOTO QuitWithRollback"


def step(name, command, subsystem="CmdExec", **more):
    given = {"step_name": name, "command": command, "subsystem": subsystem, **more}
    return ", ".join(
        f"@{key} = " + (str(value) if isinstance(value, int) else "N'{}'".format(value.replace("'", "''")))
        for key, value in given.items()
    )


def job(name, *steps, schedules=(NIGHTLY,), own=""):
    """In the shape that Enterprise Manager gives it."""
    calls = [f"sp_add_job @job_id = @JobID OUTPUT , @job_name = N'{name}'{own}"]
    calls += [f"sp_add_jobstep @job_id = @JobID, @step_id = {at}, {each}" for at, each in enumerate(steps, 1)]
    calls += [f"sp_add_jobschedule @job_id = @JobID, {each}" for each in schedules]
    body = "\n".join(f"  EXECUTE @ReturnCode = msdb.dbo.{call}\n  {CHECK}" for call in calls)
    return f"""BEGIN TRANSACTION
  DECLARE @JobID BINARY(16)
  SELECT @JobID = job_id FROM msdb.dbo.sysjobs WHERE (name = N'{name}')
  -- L'opération: EXEC sp_add_job @job_name = 'In a comment'
  SELECT @JobID = NULL
{body}
COMMIT TRANSACTION
QuitWithRollback:
  IF (@@TRANCOUNT > 0) ROLLBACK TRANSACTION
GO
"""


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "sales.yaml", CHILD.format("Load all sales"))
    write(tmp_path / "stock.yaml", CHILD.format("Stock"))
    return tmp_path


@pytest.fixture
def imported(folder, capsys):
    def run(*jobs, code=0, encoding="cp1252"):
        (folder / "jobs.sql").write_text("".join(jobs), encoding=encoding, newline="\r\n")
        assert main(["import-jobs", str(folder / "jobs.sql"), str(folder)]) == code
        return "".join(capsys.readouterr()).replace(str(folder / "jobs.sql"), "jobs.sql")

    return run


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_a_job_that_only_runs_a_package_becomes_its_schedule(folder, imported, encoding):
    run = step("Run", "DTSRun /S(local) /NLoad all sales /E", retry_attempts=2, retry_interval=5)
    said = imported(job("Ventes d''été", run), encoding=encoding)
    assert "Ventes d'été: sales.yaml runs every day, at 06:15." in said and "Set `timezone`" in said
    sales, stock = load_dags(folder)
    assert (sales.is_paused_upon_creation, stock.is_paused_upon_creation) == (True, False)
    assert sales.timetable.expression == "15 6 * * *"
    assert (sales.get_task("only").retries, sales.get_task("only").retry_delay.seconds) == (2, 300)


def test_a_job_of_several_steps_runs_them_with_their_globals(folder, imported, duckdb_url):
    line = r'"C:\My Tools\DTSRun.exe" /F "D:\dts\Stock.dts" /P hunter2 /A "Region":"8"="007" /A Year:3=1998'
    imported(
        job(
            "Nightly",
            step(
                "Make",
                "CREATE TABLE seen (region varchar(9), year int)\nGO",
                "TSQL",
                database_name="test",
                on_success_action=3,
            ),
            step("Load", line, on_success_action=3),
            step("Say", "x = 1", "ActiveScripting", database_name="VBScript", on_success_action=3),
            step("Again", "var x = 1;", "ActiveScripting", database_name="JScript", on_success_action=3),
            step("Once more", "var x = 1;", "ActiveScripting", database_name="JavaScript"),
        )
    )
    assert "hunter2" not in (folder / "jobs" / "job_nightly.yaml").read_text()
    call = ["run", str(folder / "jobs" / "job_nightly.yaml"), "--server", f"(local)={duckdb_url}"]
    assert main(call) == 0
    assert query(duckdb_url, "SELECT * FROM seen") == [("007", 1998)]


def test_a_package_that_another_job_runs_too_stays_unpaused(folder, imported):
    imported(job("A", step("Run", "dtsrun /N Stock")), job("B", step("Run", "dtsrun /N Stock"), schedules=()))
    paused = {dag.dag_id: dag.is_paused_upon_creation for dag in load_dags(folder)}
    assert paused == {"job_a": True, "job_b": True, "sales": False, "stock": False}


def test_a_step_that_the_job_goes_past_is_still_retried(folder, imported, duckdb_url):
    write(folder / "dts-settings.yaml", f"dts_settings: 1\nservers:\n  (local): {duckdb_url}\n")
    shaky = step("Shaky", "DELETE missing", "TSQL", database_name="test", retry_attempts=1, on_fail_action=1)
    imported(job("J", shaky))
    with pytest.raises(DtsError, match="tolerated"):  # Airflow retries this, and no AirflowFailException.
        TaskInstance(*load_dags(folder / "jobs")).execute("Shaky")


def test_a_later_job_is_told_that_its_package_is_paused(imported):
    imported(job("A", step("Run", "dtsrun /N Stock")))
    assert "stock.yaml has a schedule or job of its own" in imported(job("B", step("Run", "dtsrun /N Stock")))


def test_an_encrypted_line_is_matched_by_name_and_reported(folder, imported):
    said = imported(job("Stock", step("1", "DTSRun /~Z0x5AB1 ")), job("Other", step("1", "DTSRun /~Z0x5AB1")))
    assert "jobs.sql:8: step '1': The /~Z line is encrypted, and is taken to run 'Stock', by its name" in said
    assert "matches no package" in said and find_settings(folder).of("stock").job == "Stock"
    assert "5AB1" not in (folder / "jobs" / "job_other.yaml").read_text()


def test_random_jobs_run_the_steps_that_agent_would_and_end_as_it_would():
    for seed in range(40):
        chance = random.Random(seed)
        count = chance.randint(1, 5)
        ways = {
            (number, key): chance.choice([(1, 0), (2, 0), *[(3, 0), (4, chance.randint(number + 1, 9))] * 2])
            for number in range(1, count + 1)
            for key in ("success", "fail")
        }
        ways = {
            key: (1, 0) if way[1] > count or key[0] == count < way[0] + key[0] - 2 else way
            for key, way in ways.items()
        }
        failing = {number for number in range(1, count + 1) if chance.random() < 0.5}
        expected, number, action = [], 1, 3
        while action > 2:
            expected.append(str(number))
            action, target = ways[number, "fail" if number in failing else "success"]
            number = target or number + 1

        steps = []
        for number in range(1, count + 1):
            actions = {
                f"on_{key}_{part}": ways[number, key][at]
                for key in ("success", "fail")
                for at, part in enumerate(["action", "step_id"])
            }
            steps.append(step(str(number), "", **actions))
        reader = SimpleNamespace(
            task=lambda each, failing=failing: python(f"assert {int(each.step_name) not in failing}"),
            obstacle=lambda *_: None,
        )
        flow = JobFlow(JobScript(job("J", *steps)).jobs[0].job(), reader, [])
        report = run_package(flow.package)
        ran = [
            each.step_name for name, each in flow.sources.items() if report.steps[name].result != "not_run"
        ]
        assert (ran, report.result) == (expected, "success" if action == 1 else "failure"), seed


@pytest.mark.parametrize(
    ("command", "written"),
    [
        (r"del D:\feeds\*.csv", r"cmd /c del D:\feeds\*.csv"),
        (r"dtsrun /N Stock > D:\log.txt", r"cmd /c dtsrun /N Stock > D:\log.txt"),
        ('zip "a > b"', 'zip "a > b"'),
        ("osql -U sa -P hunter2 -Q go", "osql -U sa -P  -Q go"),
    ],
)
def test_other_commands_become_programs(folder, imported, command, written):
    imported(job("J", step("Run", command)))
    assert read_package(folder / "jobs" / "job_j.yaml").steps["Run"].execute_process.command == written


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (step("Run", "/FILE a.dtsx", "SSIS"), "Steps of the type SSIS are not supported"),
        (step("Run", "PRINT '[STRTDT]'", "TSQL"), "Agent put a value in place of [STRTDT]"),
        (step("Run", "zip a\nzip b"), "The command has several lines"),
    ],
)
def test_a_step_that_would_not_do_the_same_keeps_its_job_from_running(folder, imported, given, message):
    assert f"jobs.sql:8: step 'Run': {message}" in imported(job("J", given))
    assert load_dags(folder / "jobs")[0].dag_display_name == "job_j (does not load)"


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (job("Bad", step("Run", "a", on_fail_action=4, on_fail_step_id=1)), "6: It loops through step 1"),
        (job("Bad", step("Run", "a", on_fail_action=4, on_fail_step_id=7)), "8: Step 1 goes to step 7"),
        (job("Bad", "@step_name = 'Run', @command = @other"), "8: @command of sp_add_jobstep is worked out"),
        (job("Bad", step("Run", "a"), schedules=["@freq_type = 8"]), "10: The schedule '' has a frequency"),
        (job("Bad"), "6: It has no step 1"),
    ],
)
def test_a_job_that_cannot_be_imported_is_named_and_stops_no_other(folder, imported, bad, message):
    said = imported(bad, job("Good", step("Run", "a")), code=1)
    assert f"Bad: not imported.\n  jobs.sql:{message}" in said
    assert list(find_settings(folder).packages) == ["job_good"]


def test_a_script_that_someone_wrote_is_read_as_far_as_its_values_are_constants(folder, imported):
    text = """
        DECLARE @name sysname = N'Hand', @sql nvarchar(99), @id int
        SET @sql = 'SELECT ' + '"a"'
        EXEC dbo.sp_add_job @name, 1;
        EXEC msdb..sp_add_jobstep NULL, @name, 1, 'Run', TSQL, @sql
        EXEC sp_add_schedule 'Once', @freq_type = 1, @active_start_date = 29990102, @schedule_id = @id OUTPUT
        EXEC sp_attach_schedule @job_name = 'HAND', @schedule_id = @id
        GO
        sp_add_job 'Either'
        DECLARE @sql varchar(9)
        IF @@SERVERNAME = 'A' SET @sql = 'a' ELSE SET @sql = 'b'
        EXEC sp_add_jobstep @job_name = 'Either', @step_name = 'Run', @command = @sql
    """
    said = imported(text, code=1)
    assert "runs on 2999-01-02 at 00:00." in said and "Either: not imported" in said
    sql = read_package(folder / "jobs" / "job_hand.yaml").steps["Run"].execute_sql.sql
    assert sql == 'SET QUOTED_IDENTIFIER OFF\nGO\nSELECT "a"'


def test_an_update_finds_its_own_jobs_schedule_among_namesakes():
    daily = f"@name = 'Daily', {NIGHTLY}"
    script = JobScript(
        "".join(job(name, step("Run", "dir"), schedules=[daily]) for name in ("First", "Second"))
        + "EXEC sp_update_job @job_name = 'First', @new_name = 'Early'\n"
        + "EXEC sp_update_jobschedule @job_name = 'Early', @name = 'Daily', @active_start_time = 10000"
    )
    times = {each.name: each.job().schedules[0].active_start_time for each in script.jobs}
    assert (times, script.strays) == ({"Early": 10000, "Second": 61500}, [])


def test_what_was_switched_off_stays_off(folder, imported):
    off = job("Off", step("Run", "a"), own=", @enabled = 0")
    imported(
        off, job("Half", step("Run", "a"), schedules=[NIGHTLY, f"{NIGHTLY}, @enabled = 0", "@freq_type = 64"])
    )
    settings = find_settings(folder)
    assert (settings.of("job_off").schedule, len(settings.of("job_half").schedule)) == (None, 1)


@pytest.mark.parametrize(
    "packages", ["", "packages:\r\n  # none\r\n", "packages:\r\n    sales: {tags: [a]}\r\n"]
)
def test_the_settings_keep_their_lines_and_a_second_import_changes_nothing(folder, imported, packages):
    file, before = folder / "dts-settings.yaml", f"\ufeffdts_settings: 1\r\n{packages}retries: 1  # Ours.\r\n"
    file.write_bytes(before.encode())
    jobs = job("a: b", step("Run", "dtsrun /N Stock")), job("# c", step("Run", "a"))
    imported(*jobs)
    after = file.read_bytes()
    lines = iter(after.decode().splitlines(keepends=True))
    assert all(line in lines for line in before.splitlines(keepends=True))
    assert [find_settings(folder).of(key).job for key in ("stock", "job_c")] == ["a: b", "# c"]
    assert "a: b: imported before" in imported(*jobs) and file.read_bytes() == after


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("SELECT 1", "", "jobs.sql: The file has no call of sp_add_job"),
        ("\nEXEC sp_add_job 'cut", "", "jobs.sql:2: This string is never closed"),
        (
            job("J", step("Run", "a")),
            "packages: {}",
            "dts-settings.yaml:2: Nothing can be added to `packages`",
        ),
    ],
)
def test_bad_input_writes_nothing(folder, imported, text, settings, message):
    write(folder / "dts-settings.yaml", f"dts_settings: 1\n{settings}")
    assert message in imported(text, code=2)
    assert not (folder / "jobs").exists()


@pytest.mark.parametrize("package", [CHILD.format("Stock"), "dts: 1\nname: Stock\nsteps: 3"])
def test_a_failed_run_mails_the_jobs_operator_even_if_its_package_no_longer_loads(folder, imported, package):
    own = ", @notify_level_email = 2, @notify_email_operator_name = 'Night shift'"
    assert "Give the address of Night shift" in imported(job("J", step("Run", "dtsrun /N Stock"), own=own))
    write(folder / "stock.yaml", package)
    file = folder / "dts-settings.yaml"

    def fail():
        (dag,) = load_dags(folder / "stock.yaml")
        task = dag.get_task("package")
        assert not task.on_success_callback
        context = {"dag": dag, "ti": SimpleNamespace(run_id="run 7"), "exception": DtsError("No table t.")}
        task.on_failure_callback[0](context)

    with smtp_server() as (address, inbox):
        write(file, f"{file.read_text()}connections:\n  mail: smtp://{address}?from=dts@example.com\n")
        with pytest.raises(DtsError, match=r"Nobody was told .* 'Night shift' is not a mail address"):
            fail()
        write(file, file.read_text().replace("# Night shift: NAME@EXAMPLE.COM", "Night shift: n@example.com"))
        fail()
    ((to, mail),) = inbox
    assert to == ["n@example.com"] and mail["Subject"].endswith(" failed")
    assert "run 7" in mail.get_content() and "No table t." in mail.get_content()
