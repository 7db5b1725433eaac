"""The page's main uses in headless Firefox, which Playwright drives only as a build of its own."""

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

import peers
from report.browsing import CLOUD, UNDRAWN
from report.report_helpers import csv_rows, page_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def firefox(folder):
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(folder), "network.online": False}
    options = {
        "headless": True,
        "port": 0,
        "prefs": prefs,
        "workspace": str(folder),
        "gecko_log": str(folder / "log"),
    }
    browser = Marionette(bin=peers.require("firefox-esr"), **options)
    browser.start_session()
    browser.timeout.implicit = 30
    yield browser
    browser.cleanup()


def run(firefox, script, *arguments):
    return firefox.execute_script(script, arguments, sandbox=None)


def until(firefox, script, *arguments):
    return Wait(firefox, timeout=30).until(lambda _: run(firefox, script, *arguments))


def show(firefox, folder, result, width):
    path = folder / f"{result.command}.html"
    path.write_text(page_of(result), "utf-8")
    firefox.set_window_rect(width=width, height=900)
    firefox.navigate(path.as_uri())
    run(firefox, "window.errors = []; addEventListener('error', event => errors.push(event.message))")


def expect_all_drawn(firefox):
    run(firefox, "for (const name of ['beforeprint', 'afterprint']) dispatchEvent(new Event(name))")
    assert run(firefox, "return [document.querySelectorAll(arguments[0]).length, errors]", UNDRAWN) == [0, []]


def test_filter_identify_search_and_save(study, firefox, folder):
    show(firefox, folder, study.result, 1280)

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    find(f"{CLOUD} + .legend-buttons button").send_keys(Keys.ENTER)
    find("[name=y] option:nth-child(3)").click()
    find("#theme").click()
    assert run(firefox, "return document.querySelectorAll(arguments[0]).length", f"{CLOUD} .point") == 141
    assert find(f"{CLOUD} .ytitle").text.startswith("PC3")
    assert find(f"{CLOUD} .main-svg").value_of_css_property("background-color") == "rgb(20, 25, 31)"
    find("#qq-0 .chart").send_keys(Keys.ARROW_DOWN)
    assert until(firefox, "return document.querySelector('#qq-0 output').textContent").startswith("expected")
    find("[type=search]").send_keys("s200")
    assert until(firefox, "return document.getElementById('found').textContent").startswith("s200, pop2")

    for control, name in (
        ("#qq-0 [data-format=svg]", "height_QQ_plot.svg"),
        ("#set-aside a", "Samples_set_aside.csv"),
    ):
        find(control).send_keys(Keys.ENTER)
        path = folder / f"study_{name}"
        Wait(firefox, timeout=30).until(lambda _, path=path: path.exists() and path.stat().st_size)
    assert "height: QQ plot" in (folder / "study_height_QQ_plot.svg").read_text("utf-8")
    assert len(csv_rows(path.read_bytes())) == 4
    expect_all_drawn(firefox)


def test_a_projection_and_a_panel_in_a_narrow_window(study, placed, firefox, folder):
    for result in (placed.result, study.aims):
        show(firefox, folder, result, 500)
        assert run(firefox, "return document.documentElement.scrollWidth <= innerWidth && innerWidth <= 500")
        assert run(
            firefox,
            "return [...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth + 1)",
        )
        expect_all_drawn(firefox)
