"""The Package tab in a real browser, on a real scheduler."""

import csv
import json
import re
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from airflow_provider_dts.demo.local_airflow import USER
from airflow_provider_dts.plugin.routes import app
from tests.plugin.deployment import SECRET, running_airflow
from tests.plugin.large_packages import tangled
from tests.support.airflow import Run, runs_of, trigger
from tests.support.needs import require_program
from tests.support.packages import query, write
from tests.support.site import OperatedRun, Site

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(900)]

PATIENCE_MS = 120_000
DRAWING_FAULTS = (Path(__file__).parent / "drawing_faults.js").read_text()
MARKUP = "<img src=x onerror=\"document.title='ran'\">"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    require_program("chromium")
    with running_airflow(tmp_path_factory.mktemp("airflow"), scale=0.02) as airflow:
        yield airflow


@pytest.fixture(scope="module")
def page(airflow):
    """Logged in. No script may fail, and nothing may load from another address."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_program("chromium"))
        page = browser.new_page(base_url=airflow.url, viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto("/")
        page.locator("[name=username]").fill(USER)
        page.locator("[name=password]").fill(airflow.password)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "login" not in url)
        yield page
        assert not errors
        assert [url for url in requests if url.startswith("http") and not url.startswith(airflow.url)] == []


@pytest.fixture(scope="module")
def orders(airflow):
    return trigger(airflow, "orders").wait()


def get(airflow, path, user=USER, **params):
    with httpx.Client(base_url=airflow.url, trust_env=False, timeout=120) as client:
        if user:
            login = client.post("/auth/token", json={"username": user, "password": airflow.password})
            client.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
        return client.get(f"/dts{path}", params=params)


def visit(page, path):
    """Go to a tab without loading all of Airflow's interface again, and return its panel."""
    page.wait_for_selector('a[href="/dags"]')
    navigate = "path => { history.pushState({}, '', path); dispatchEvent(new PopStateEvent('popstate')) }"
    # Neither the last tab nor one that is still on its way must be taken for the next.
    page.evaluate(navigate, "/no-such-page")
    expect(page.get_by_role("heading", name="404")).to_be_visible()
    page.evaluate(navigate, path)
    page.wait_for_selector(".dts-page")
    return page.get_by_role("complementary", name="Details")


def drawing_faults(page):
    page.wait_for_selector(".dts-sheet[data-far] .dts-arrows > path", state="attached")  # It is laid out.
    return page.evaluate(DRAWING_FAULTS)


def tab_of(run):
    return f"/{run.path.replace('dagRuns', 'runs')}/plugin/package_run"


def expect_counts(place, *numbers):
    for name, number in zip(("read", "written", "rejected"), numbers, strict=True):
        expect(fact(place, f"Rows {name}")).to_have_text(f"{number:,}")


def rows_in(airflow, database, table):
    return query(f"duckdb:///{airflow.dags_folder / database}.duckdb", f"SELECT COUNT(*) FROM {table}")[0][0]


def step(page, name):
    return page.locator(f'[data-step="{name}"]')


def fact(place, name):
    return place.locator(f'dt:text-is("{name}") + dd')


def test_foodmart_from_the_form_to_the_child(airflow, page):
    folder = airflow.dags_folder / "foodmart"
    (folder / "foodmart.ini").rename(folder / "other.ini")  # So the run needs the changed global.
    page.goto("/dags/create_foodmart")
    page.get_by_role("button", name="Trigger").first.click()
    form = page.get_by_role("dialog")
    form.locator("[name=element_IniFile]").fill("other.ini")
    form.get_by_role("button", name="Trigger").click()
    page.wait_for_url("**/runs/**")
    page.get_by_role("link", name="Package", exact=True).click()
    expect(step(page, "set_defaults")).to_be_visible()

    (run,) = runs_of(airflow, "create_foodmart")
    assert run.wait().state == "success"
    summary, details = page.locator(".dts-summary"), page.get_by_role("complementary", name="Details")
    expect(fact(summary, "Run")).to_have_text("Succeeded")
    expect(fact(details, "IniFile")).to_have_text("other.ini")
    expect(step(page, "drop_database")).to_have_attribute("data-state", "tolerated")
    expect(page.locator('.dts-arrows > [data-on="completion"]')).to_have_count(1)
    step(page, "drop_database").click()
    expect(details).to_contain_text("A DROP found nothing")
    expect(details.locator('h4:text-is("After the success of") + button')).to_have_text("End those sessions")

    database = f"duckdb:///{airflow.home}/FoodMart2000.duckdb"
    ((moved,),) = query(database, "SELECT COUNT(*) FROM sales_fact_rejects")
    step(page, "cleanse_1997").click()
    expect(fact(details, "Rows affected")).to_have_text(f"{run.xcom('cleanse_1997'):,}")
    expect(fact(details, "Rows written")).to_have_count(0)
    assert run.xcom("cleanse_1997") + run.xcom("cleanse_1998") > 2 * moved
    expect(fact(summary, "Rows written")).to_have_text(f"{run.xcom('load_tables'):,}")

    step(page, "load_tables").click()
    details.get_by_role("link", name="Open the child run").click()
    page.wait_for_url("**/dags/load_foodmart/runs/*/plugin/package_run*")
    expect(page.locator('.dts-framed[data-state="success"]')).to_have_count(24)
    assert drawing_faults(page) == []
    ((customers,),) = query(database, "SELECT COUNT(*) FROM customer")
    step(page, "customer").click()
    expect(fact(details, "Rows read")).to_have_text(f"{customers:,}")
    expect(fact(details, "Rows written")).to_have_text(f"{customers:,}")
    expect(fact(summary, "Rows written")).to_have_text(f"{run.xcom('load_tables'):,}")
    fact(summary, "Parent").get_by_role("link", name="create_foodmart").click()
    expect(step(page, "load_tables")).to_have_attribute("aria-pressed", "true")

    (child,) = runs_of(airflow, "load_foodmart")
    link = airflow.api("GET", f"{run.path}/taskInstances/load_tables/links")["extra_links"]["Child run"]
    assert httpx.URL(link).path == "/" + child.path.replace("dagRuns", "runs")
    assert "CREATE TABLE dbo.customer" in run.log("create_tables")  # An earlier step set this SQL.


def test_steps_that_share_a_task_are_live_and_work_by_keyboard(airflow, page, orders, tmp_path):
    (hold := tmp_path / "hold").touch()
    run = trigger(airflow, "orders", HoldFile=str(hold))
    details = visit(page, "/dags/orders/plugin/package")
    expect(step(page, "audit")).to_have_attribute("data-state", "running")
    expect(step(page, "tally")).to_have_attribute("data-state", "success")
    expect(step(page, "warn")).to_have_attribute("data-state", "waiting")
    hold.unlink()
    run.wait()
    expect(page.locator(".dts-first-error")).to_contain_text(re.compile(r"Audit the load.*orders for \*\*\*"))
    expect(step(page, "publish")).to_have_attribute("data-state", "not_run")

    step(page, "copy").focus()
    page.keyboard.press("ArrowDown")
    expect(details.get_by_role("heading", name="Count the orders")).to_be_visible()
    expect(fact(details, "Loaded")).to_have_text("2")
    expect(fact(details, "Password")).to_have_text("***")
    page.keyboard.press("ArrowDown")
    expect(fact(details, "Loaded")).to_have_text("-1")

    step(page, "copy").click()
    earlier = details.get_by_role("table", name="Earlier runs").get_by_role("row").last
    expect(earlier).to_contain_text(re.compile(r" s\s*2\s*2 rejected$"))
    earlier.get_by_role("link").click()
    page.wait_for_url(lambda url: httpx.URL(url).path == tab_of(orders) and url.endswith("?step=copy"))


def test_markup_and_formulas_stay_text(page, orders):
    visit(page, tab_of(orders))
    step(page, "copy").click()
    expect(step(page, "prepare")).to_contain_text("Prepare <b>the table</b>")
    page.get_by_role("button", name="See the rejected rows").click()
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    expect(page.get_by_role("cell", name="=1+1", exact=True)).to_be_visible()
    assert page.locator(".dts img, .dts b").count() == 0
    assert "storage" not in page.locator(".dts-details").inner_text()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    assert [row["amount"] for row in rows] == [MARKUP, "'=1+1"]


def test_rejects_that_are_slow_or_fail_once_are_not_called_missing(page, orders):
    listing, held, panel = "**/rejects?*", [], page.get_by_role("tabpanel")
    page.route(listing, lambda route: held.append(route))
    visit(page, f"{tab_of(orders)}?step=copy&view=rejects")
    while not held:
        expect(panel).to_have_text("Loading…")
    page.route(listing, lambda route: route.fulfill(status=503))
    for route in held:
        route.fulfill(status=503)
    expect(panel).to_have_text("Airflow answered with the status 503.")
    page.unroute(listing)
    expect(panel.get_by_role("cell", name="=1+1", exact=True)).to_be_visible()


def test_a_load_through_its_tries_an_edit_and_a_deletion(airflow, page):
    def feed(*bad):
        lines = ("bad" if number in bad else str(number) for number in range(1, 401))
        write(airflow.dags_folder / "feed.csv", "\n".join(["n", *lines, ""]))

    def start():
        airflow.api("POST", "dags/feed/dagRuns", json={"logical_date": None, "dag_run_id": "daily"})
        return OperatedRun(airflow, "dags/feed/dagRuns/daily").wait()

    def shown_seconds():
        return get(airflow, "/dags/feed/package").json()["run"]["seconds"]

    query(f"duckdb:///{airflow.dags_folder}/ledger.duckdb", "CREATE TABLE entries (n int)")
    feed(7, 300)
    run = start()
    feed(7)
    run.clear("load")
    assert (run.wait().state, rows_in(airflow, "ledger", "entries")) == ("success", 399)
    assert "399 row(s) written, 1 rejected" in run.log("load")

    # The load resumed, and its second try rejected nothing.
    details = visit(page, f"{tab_of(run)}?step=load&view=rejects")
    summary, panel = page.locator(".dts-summary"), page.get_by_role("tabpanel")
    for place in details, summary:
        expect_counts(place, 400, 399, 1)
    expect(fact(details, "Try")).to_have_text("2")
    expect(details).to_contain_text("It resumed after source row 201")
    expect(panel).to_contain_text(re.compile("Rejected in try 2.*under an earlier try"))
    expect(panel.get_by_role("link", name="Download CSV")).to_have_count(0)
    panel.get_by_label("File").select_option(index=1)
    expect(panel).to_contain_text("These rows are from try 1. Try 2 may have loaded them since.")
    expect(panel.locator("td:first-child")).to_have_text(["7", "300"])

    # Airflow now times the run from the clearing of its last task.
    load = run.task("load")["duration"]
    run.clear("package")
    run.wait()
    assert shown_seconds() > load + airflow.api("GET", run.path)["duration"]
    visit(page, tab_of(run))
    expect(fact(summary, "Run")).to_contain_text("cleared 2 times")

    file = airflow.dags_folder / "feed.yaml"
    file.write_text(file.read_text().replace("load", "fetch"))
    Site.parse(airflow, "feed")
    visit(page, "/dags/feed/plugin/package")
    expect(step(page, "load")).to_have_attribute("data-state", "success")
    expect_counts(summary, 400, 399, 1)
    page.get_by_role("link", name="Show it as it is now").click()
    expect(step(page, "fetch")).to_have_attribute("data-state", "waiting")
    expect(summary).to_have_count(0)


def test_a_new_run_with_a_deleted_runs_id_has_only_its_own_rejects(airflow):
    listed = []
    for _ in range(2):
        airflow.api("POST", "dags/orders/dagRuns", json={"logical_date": None, "dag_run_id": "again"})
        run = Run(airflow, "dags/orders/dagRuns/again").wait()
        listed.append(get(airflow, "/dags/orders/rejects", run_id="again", step="copy").json())
        download = {"run_id": "again", "step": "copy", "file": listed[0][0]["file"]}
        status = get(airflow, "/dags/orders/rejects/download", **download).status_code
        airflow.api("DELETE", run.path)
    ((first,), (second,)) = listed
    assert (first["file"] != second["file"], status) == (True, 404)


def test_packages_in_task_groups_with_a_loop_and_a_child(airflow, page):
    trigger(airflow, "nightly").wait()
    visit(page, "/dags/nightly/plugin/package")
    expect(page.get_by_role("link", name="Package", exact=True)).to_be_visible()
    summary, details = page.locator(".dts-summary"), page.get_by_role("complementary", name="Details")
    expect(page.get_by_label("Package", exact=True)).to_have_value("Parent.package")  # It failed.
    expect(step(page, "copy")).to_contain_text("2 rejected")
    expect_counts(summary, 4, rows_in(airflow, "warehouse", "orders"), 2)

    page.get_by_label("Package", exact=True).select_option("each_day.package")
    expect(step(page, "again")).to_have_attribute("data-state", "success")
    step(page, "copy").click()
    expect_counts(details, 12, rows_in(airflow, "warehouse", "days"), 6)
    expect(fact(details, "Passes")).to_have_text("3")
    page.get_by_role("tab", name="Rejected rows (6)").click()
    # Both packages have a step of this name.
    expect(page.get_by_label("File", exact=True).get_by_role("option")).to_have_count(3)

    page.get_by_role("tab", name="Definition").click()
    panel = page.get_by_role("tabpanel")
    expect(panel.get_by_role("row", name="amount Copy amount")).to_be_visible()
    page.get_by_role("combobox", name="Find a step").fill("again")
    page.keyboard.press("Enter")
    expect(panel).to_contain_text('strPassword = "***"')


@pytest.mark.parametrize(
    ("dag_id", "failed"), [("five", "b0_2"), ("eighty", "b9_3"), ("three_hundred", "b19_6")]
)
def test_a_package_opens_on_its_failed_step_and_can_be_read(airflow, page, dag_id, failed):
    details = visit(page, tab_of(trigger(airflow, dag_id).wait()))
    for whole in step(page, failed), details.get_by_role("link", name="Log"), page.locator(".dts-main"):
        expect(whole).to_be_in_viewport(ratio=0.99)
    assert drawing_faults(page) == []

    middles = page.evaluate(
        """() => [...document.querySelectorAll('[data-step]')].map(step => {
            const { x, y, width, height } = step.getBoundingClientRect();
            return [step.dataset.step, x + width / 2, y + height / 2] })"""
    )
    lines = {}
    for name, x, y in middles:
        if re.fullmatch(r"b\d+_\d+", name):
            lines.setdefault(name.partition("_")[0], []).append(x if dag_id == "five" else y)
    assert all(max(line) - min(line) < 1.5 for line in lines.values())
    assert len({round(line[0]) for line in lines.values()}) == len(lines)

    page.get_by_role("button", name="Fit the drawing").click()
    for name in "start", "end", failed:
        expect(step(page, name)).to_be_in_viewport(ratio=0.99)


def test_a_step_is_found_picked_out_and_kept_by_back(page):
    details = visit(page, "/dags/eighty/plugin/package?step=b9_3")
    page.get_by_role("combobox", name="Find a step").click()
    page.keyboard.insert_text("rebuild customercontact")
    page.keyboard.press("Enter")
    expect(fact(details, "Name")).to_have_text("b1_5")
    expect(step(page, "b1_5")).to_be_in_viewport(ratio=0.99)
    on_path = page.locator('[data-step][data-path="true"]').evaluate_all(
        "all => all.map(each => each.dataset.step)"
    )
    assert set(on_path) == {"start", *(f"b1_{place}" for place in range(6)), "end"}
    expect(page.locator('.dts-arrows > [data-path="true"]')).to_have_count(7)

    page.wait_for_url("**?step=b1_5")
    details.get_by_role("link", name="Log").click()
    expect(page.locator(".dts-page")).to_have_count(0)
    page.go_back()
    expect(step(page, "b1_5")).to_be_in_viewport(ratio=0.99)
    page.go_back()
    expect(fact(details, "Name")).to_have_text("b9_3")
    expect(step(page, "b9_3")).to_be_in_viewport(ratio=0.99)

    for _ in range(2):
        page.get_by_role("button", name="Fill the window").click()
        expect(step(page, "b9_3")).to_be_in_viewport(ratio=0.99)

    before = step(page, "b9_3").bounding_box()
    page.mouse.move(x := before["x"] + 20, y := before["y"] + 20)
    page.mouse.down()
    page.mouse.move(x - 60, y + 40)
    page.mouse.up()
    after = step(page, "b9_3").bounding_box()
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((-60, 40), abs=1)
    page.get_by_role("button", name="Zoom in").click()
    assert step(page, "b9_3").bounding_box()["width"] == pytest.approx(1.25 * before["width"], abs=1)


def test_no_arrow_of_a_tangled_package_passes_through_a_step(airflow, page):
    view = get(airflow, "/dags/five/package", current=True).json()

    def answer(route):
        seed = int(httpx.URL(route.request.url).params["task"])
        route.fulfill(body=json.dumps(view | {"steps": tangled(seed)}), content_type="application/json")

    page.route("**/dts/dags/five/package?task=*", answer)
    for seed in range(3):
        visit(page, f"/dags/five/plugin/package?task={seed}")
        expect(step(page, f"s{seed}_0_0")).to_be_visible()
        assert drawing_faults(page) == []
        assert page.locator(".dts-arrows > path").count() > 30


def test_the_tab_follows_the_theme(page):
    visit(page, "/dags/orders/plugin/package")
    for scheme, green in ("dark", "rgb(74, 199, 118)"), ("light", "rgb(21, 128, 61)"):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator('.dts-legend [data-on="success"]')).to_have_css("color", green)


def test_other_dags_have_no_tab(page):
    page.goto("/dags/plain")
    expect(page.get_by_role("link", name="Code", exact=True)).to_be_visible()
    expect(page.get_by_role("link", name="Package", exact=True)).to_have_count(0)


def test_sql_is_shown_and_secrets_are_not(airflow, orders):
    assert "{{ not Jinja }}" in orders.task("package")["rendered_fields"]["executed_sql"]
    assert "{{ not Jinja }}" in orders.log("package")
    assert SECRET not in get(airflow, "/dags/orders/package").text + str(orders.xcom("package", "dts_steps"))
    assert not list(airflow.dags_folder.rglob("dts-rejects"))


@pytest.mark.parametrize("route", app.openapi()["paths"])
def test_each_route_needs_a_login_and_access_to_the_dag(airflow, orders, route):
    path = route.format(dag_id="orders", name="tab.js")
    params = {"step": "copy", "file": get(airflow, "/dags/orders/rejects", step="copy").json()[0]["file"]}
    users = (USER, None, "foodmart_only", "no_xcoms", "no_code")
    statuses = [get(airflow, path, user, **params).status_code for user in users]
    refusals = [403, 403, 403 if route.endswith("definition") else 200] if "dag_id" in route else [200] * 3
    assert statuses == [200, 401, *refusals]


def test_a_request_chooses_no_path(airflow, orders):
    assert get(airflow, "/dags/create_foodmart/package", "foodmart_only").status_code == 200
    file = get(airflow, "/dags/orders/rejects", step="copy").json()[0]["file"]
    for wrong in {"file": ".."}, {"file": f"{file}/."}, {"step": "tally"}, {"step": ".."}, {"run_id": ".."}:
        params = {"step": "copy", "file": file} | wrong
        assert get(airflow, "/dags/orders/rejects/download", **params).status_code == 404
    assert get(airflow, "/dags/nothing/package").status_code == 404
    assert get(airflow, "/static/routes.py").status_code == 404
