"""Working with the page in headless Chromium: by mouse, by keyboard and on a phone."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

from report.browsing import CLOUD, draw_all, traces_of
from report.report_helpers import csv_rows, inflated, page_of


def saved(page, action):
    with page.expect_download() as download:
        action()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def words_of(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_hidden_groups_stay_hidden_and_a_zoom_stays(study, opened):
    with opened(page_of(study.result)) as page:
        cloud, x_range = page.locator(CLOUD), "plot => plot.layout.xaxis.range"
        page.get_by_role("button", name="pop1 (80)").click()
        page.select_option("[name=y]", "PC3")
        whole, box = cloud.evaluate(x_range), cloud.bounding_box()
        page.mouse.move(box["x"] + 100, box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 400, box["y"] + 300, steps=3)
        page.mouse.up()
        zoomed = cloud.evaluate(x_range)
        assert np.ptp(zoomed) < 0.7 * np.ptp(whole)
        for change in (
            lambda: page.set_viewport_size({"width": 1150, "height": 760}),
            lambda: page.evaluate("dispatchEvent(new Event('beforeprint'))"),
            lambda: page.evaluate("dispatchEvent(new Event('afterprint'))"),
            lambda: page.click("#theme"),
        ):
            before = cloud.get_attribute("data-drawn")
            change()
            expect(cloud).not_to_have_attribute("data-drawn", before)
            assert [trace["name"] for trace in traces_of(page)] == ["pop0 (100)", "pop2 (60)", "outliers (1)"]
            assert cloud.evaluate(x_range) == zoomed
        page.get_by_role("button", name="pop2 (60)").dblclick()
        assert [trace["name"] for trace in traces_of(page)] == ["pop2 (60)"]


def test_by_keyboard_alone(study, opened):
    with opened(page_of(study.result)) as page:
        press, scores = page.keyboard.press, study.result.fit.scores[:, 0]
        page.focus("[type=search]")
        press("Tab")
        for sample in np.argsort(scores)[:2]:
            press("ArrowRight")
            expect(page.locator(f"{CLOUD} ~ output")).to_have_text(re.compile(f"^s{sample}, pop"))
            expect(page.locator(".hovertext")).to_contain_text(f"s{sample}pop")
        for key in ("Tab", "Tab", "Shift+Enter"):
            press(key)
        assert [trace["name"] for trace in traces_of(page)] == ["pop1 (80)"]
        for key in ("Tab", "Space", "Tab", "Tab"):
            press(key)
        name, svg = saved(page, lambda: press("Enter"))
        assert name == "study_Samples_by_labels_PC1_PC2.svg"
        assert [word for word in words_of(svg) if word.startswith("pop")] == ["pop1 (80)", "pop2 (60)"]

        page.focus("#manhattan-0 .chart")
        page.wait_for_selector("#manhattan-0 [data-drawn]")
        press("ArrowDown")
        expect(page.locator("#manhattan-0 output")).to_contain_text("v100, 10:60000001")


def test_saved_files_name_their_phenotype_and_are_for_paper(study, opened):
    with opened(page_of(study.result), color_scheme="dark") as page:
        page.select_option("[name=phenotype]", "sick")
        name, svg = saved(page, page.locator("#qq-1").get_by_role("button", name="SVG").click)
        assert name == "study_sick_QQ_plot.svg" and "sick: QQ plot" in words_of(svg)
        assert b"fill: rgb(255, 255, 255)" in svg and b"rgb(20, 25, 31)" not in svg
        name, png = saved(page, page.locator("#manhattan-1").get_by_role("button", name="PNG").click)
        assert name == "study_sick_along_the_genome.png" and png.startswith(b"\x89PNG")
        name, table = saved(page, page.locator("#set-aside").get_by_role("link", name="CSV").click)
        assert name == "study_Samples_set_aside.csv"
        assert [row[1] for row in csv_rows(table)] == [
            "IID",
            *page.locator("#set-aside td:nth-child(2)").all_text_contents(),
        ]


def test_search_finds_a_sample_that_is_not_drawn(study, opened):
    result = inflated(study.result, 12_000, 2000, k=3, stem="a_long_name_" * 4)
    drawn = {text.split("<br>")[0][-5:] for trace in result.plot.axes().data for text in trace.text}
    sample = next(number for number in range(10_000, 12_000) if str(number) not in drawn)
    with opened(page_of(result)) as page:
        page.fill("[type=search]", result.cohort.samples["IID"][sample])
        expect(page.locator("#found")).to_contain_text(f"name_{sample}, ")
        ring = traces_of(page)[-1]
        assert_allclose([*ring["x"], *ring["y"]], result.fit.scores[sample, :2], rtol=1e-6)
        page.fill("[type=search]", "OUTLIER")
        expect(page.locator("#found")).to_contain_text("300 match")
        page.fill("[type=search]", "nobody")
        expect(page.locator("#found")).to_contain_text("No sample matches")


def test_the_theme_follows_the_system_then_the_button_and_prints_light(study, opened):
    dark, white = "rgb(20, 25, 31)", "rgb(255, 255, 255)"
    with opened(page_of(study.result), color_scheme="dark") as page:

        def expect_paper(colour):
            for part in (page.locator("body"), page.locator(f"{CLOUD} .main-svg").first):
                expect(part).to_have_css("background-color", colour)

        expect_paper(dark)
        expect(page.locator(f"{CLOUD} .xtitle")).to_have_css("fill", "rgb(227, 232, 238)")
        page.emulate_media(color_scheme="light")
        expect_paper(white)
        page.click("#theme")
        expect_paper(dark)
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        expect_paper(white)


@pytest.mark.parametrize("kind", ["result", "aims"])
def test_a_phone_shows_every_number_and_whole_plots(marked_up, opened, kind):
    with opened(page_of(getattr(marked_up, kind)), width=390) as page:
        page.get_by_role("link", name="Each axis").click()
        # Playwright refuses a click that another element would take.
        page.click("[name=axis]", trial=True)
        expect(page.locator("header")).not_to_be_in_viewport()
        draw_all(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        edges = page.locator("td:visible").evaluate_all(
            "all => all.map(td => td.getBoundingClientRect().right)"
        )
        assert max(edges) <= 390
        assert page.locator(".stacked:visible td").first.get_attribute("data-name")
        for area in page.locator("#overview .nsewdrag:visible, #fidelity .nsewdrag").all():
            assert area.bounding_box()["width"] > 280


def test_a_swipe_over_a_plot_scrolls_and_a_tap_names(study, opened):
    with opened(page_of(study.result), width=390, has_touch=True, is_mobile=True) as page:
        cloud, session = page.locator(CLOUD), page.context.new_cdp_session(page)
        box = cloud.locator(".scatterlayer .trace").last.locator(".point").bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator(".hovertext")).to_contain_text("outlier")
        top, start = page.evaluate("scrollY"), cloud.bounding_box()["y"] + 250
        for step, kind in enumerate(["touchStart", *["touchMove"] * 6]):
            finger = {"x": 200 + 5 * step, "y": start - 30 * step}
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert page.evaluate("scrollY") > top + 100
        assert cloud.evaluate("plot => plot.layout.yaxis.autorange")
