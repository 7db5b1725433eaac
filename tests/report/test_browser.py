"""What the page shows, in headless Chromium."""

import re
from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import hail_strat
from report.browsing import CLOUD, UNDRAWN, draw_all, hover_text, traces_of
from report.report_helpers import inflated, page_of


def test_first_screen_and_menus(study, opened):
    with opened(page_of(study.result)) as page:
        for element in page.locator(":is(.answer, .steps, #overview .chart):visible").all():
            expect(element).to_be_in_viewport(ratio=1)
        assert page.locator(UNDRAWN).count() >= 5
        expect(page.locator(".steps:visible")).to_contain_text("study.height.assoc has the linear test")
        expect(page.locator(".steps:visible")).to_contain_text("Look at the locus of each lead")

        page.select_option("[name=x]", "PC3")
        page.select_option("[name=colour]", "status")
        for ours, notebook in zip(
            traces_of(page), study.result.plot.axes(3, 2, color="status").data, strict=True
        ):
            assert (ours["name"], ours["text"]) == (notebook.name, list(notebook.text))
            assert_allclose([ours["x"], ours["y"]], [notebook.x, notebook.y])
        assert page.locator(f"{CLOUD} .xtitle").text_content().startswith("PC3 (")

        page.select_option("[name=axis]", "PC4")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator(UNDRAWN).count() == 0
        assert page.locator(".stacked").count() == 0
        assert "|Loading| on PC4" in page.locator(".ytitle:visible").all_text_contents()


def test_each_answer_leads_to_its_evidence(study, opened):
    with opened(page_of(study.result)) as page:
        page.select_option("[name=phenotype]", "sick")
        header = page.locator("header").bounding_box()["height"]
        for answer in page.locator(".answer:visible").all():
            assert answer.locator("a").count()
            for link in answer.locator("a").all():
                link.click()
                expect(page.locator(":target")).to_be_in_viewport()
                assert page.locator(":target").bounding_box()["y"] >= header


def test_the_whole_page_follows_the_phenotype(study, opened):
    with opened(page_of(study.result)) as page:
        page.select_option("[name=colour]", "phenotype")
        page.select_option("[name=phenotype]", "sick")
        draw_all(page)
        facts, (_, gone, _) = (
            study.result.summary["phenotypes"]["sick"],
            page.locator(".answer:visible").all(),
        )
        expect(gone).to_contain_text(f"{facts['lambda_adjusted']:.3f}")
        expect(gone).to_contain_text(f"Bonferroni hits: {facts['hits_adjusted']}.")
        expect(page.locator("#overview figure:visible").last).to_contain_text(
            f"λ = {facts['lambda_raw']:.3f}"
        )
        assert traces_of(page)[1]["name"] == f"cases ({study.pheno['sick'].sum()})"
        # Only the table of all phenotypes, and the methods, may still name the other.
        shown = " ".join(
            page.locator(
                ":is(.answer, .steps, figure:not(#phenotypes, #methods *)):visible"
            ).all_text_contents()
        )
        assert "study.sick.assoc" in shown and "Against sick" in shown and "height" not in shown
        expect(page.locator("#shared-1 .ytick").first).to_have_text("sick")


def test_the_menu_shows_each_locus(study, opened):
    result = hail_strat.eigenstrat(study.prefix, pheno=study.pheno, pheno_name="height", k=2, clump_p1=1e-3)
    leads = result.leads
    with opened(page_of(result)) as page:
        page.get_by_role("link", name="Leads and their loci").click()
        assert page.locator("#leads td:first-child").all_text_contents() == leads["SNP"].tolist()
        page.select_option("[name=locus-0]", index=1)
        lead = traces_of(page, "#leads .chart:visible")[-1]
        assert lead["name"] == leads["SNP"][1]
        assert_allclose([*lead["x"], *lead["y"]], [leads["BP"][1] / 1e6, -np.log10(leads["P"][1])], rtol=1e-5)


def test_new_samples_stand_on_their_reference(placed, opened):
    with opened(page_of(placed.result)) as page:
        legend = page.locator("#overview .legend-buttons:visible button").all_text_contents()
        assert legend == [
            *(f"assigned to pop{g} ({n})" for g, n in enumerate([36, 40, 40])),
            "not assigned (4)",
            "reference groups",
        ]
        assert page.locator(f"{CLOUD} .textpoint").all_text_contents() == ["pop0", "pop1", "pop2"]
        expect(page.locator("#groups")).to_contain_text("It is not the chance that the sample comes from")
        for x, y in ((2, 1), (1, 4)):
            page.select_option("[name=x]", f"PC{x}")
            page.select_option("[name=y]", f"PC{y}")
            for ours, notebook in zip(traces_of(page), placed.result.plot.axes(x, y).data, strict=True):
                if notebook.mode != "text":
                    assert_allclose([ours["x"], ours["y"]], [notebook.x, notebook.y], atol=1e-6)
        page.get_by_role("link", name="The unassigned").click()
        assert sorted(page.locator("#unassigned td:nth-child(2)").all_text_contents()) == [
            "n0",
            "n1",
            "n2",
            "n3",
        ]
        draw_all(page)
        assert page.locator("#proportions .barlayer .trace").count() == 3


def test_one_new_sample_tells_its_group_on_hover(placed, opened):
    result = hail_strat.project(placed.prefix, model=placed.model, keep=["n50"])
    ((_, probability, distance),) = result.fit.groups.rows()
    with opened(page_of(result)) as page:
        assert page.locator(f"{CLOUD} .js-fill").count() == 3
        told = hover_text(page, page.locator(f"{CLOUD} .scatterlayer .trace").nth(3).locator(".point"))
        assert told.endswith(f"assigned to pop1probability {probability:.2f}, distance {distance:.1f}")
        # File order says nothing of the reference, so each group is a band.
        page.select_option("[name=y]", "File order")
        assert {round(y, 4) for y in traces_of(page)[0]["y"]} == {0.5, 1.5}


def test_a_target_gives_a_size_and_its_command(study, opened):
    panel = study.aims.panel
    own = np.where(panel.accuracy["METHOD"] == "auto", np.tile([0.7, 0.92, 0.96], 4), 0.5)
    result = replace(study.aims, panel=replace(panel, accuracy=panel.accuracy.with_columns(ACCURACY=own)))
    with opened(page_of(result)) as page:
        expect(page.locator(".answer").nth(1)).to_contain_text("50.0% if chosen by informativeness")
        assert page.locator("#accuracy td:nth-child(2)").all_text_contents() == ["70.0%", "92.0%", "96.0%"]
        advice = page.locator("#size figure:visible").last
        expect(advice).to_contain_text(
            "with 20 markers (96.0%), and not with 10 (92.0%). That is this panel."
        )
        for target, size in (("90% right", 10), ("99% right", 40)):
            page.select_option("[name=target]", target)
            expect(advice.locator("pre")).to_have_text(
                re.compile(f"^hail-strat aims --bfile .* --size {size} ")
            )


def test_names_stay_text(marked_up, opened):
    affix = marked_up.affix
    with opened(page_of(marked_up.result)) as page:
        draw_all(page)
        assert page.locator("b").count() == 0
        assert page.locator(".legend-buttons button").first.text_content() == f"{affix}pop0 (100)"
        told = hover_text(page, page.locator("#overview .scatterlayer .trace").nth(3).locator(".point"))
        assert told.startswith(f"{affix}s0family s0{affix}pop0outlier")
        manhattan = page.locator("#association .chart:visible")
        points = manhattan.locator(".subplot.xy .point")
        tops = points.evaluate_all("all => all.map(point => point.getBoundingClientRect().top)")
        hover_text(page, points.nth(tops.index(min(tops))))
        expect(manhattan.locator(".hovertext")).to_contain_text(f"{affix}v100")
        ticks = page.locator(".xtick text, .ytick text, .ytitle").all_text_contents()
        assert {f"{affix}Sca9", f"{affix}pop2", f"{affix}height", f"Mean {affix}height"} <= set(ticks)
        assert {f"{affix}v100", f"{affix}s0"} <= {
            cell.strip() for cell in page.locator("td").all_text_contents()
        }
        page.fill("[type=search]", f"{affix}s7")
        expect(page.locator("#found")).to_contain_text(f"{affix}s7, family s7, {affix}pop0: PC1 = ")
        expect(page.locator(f"{CLOUD} .annotation-text")).to_have_text(f"{affix}s7")
        assert page.locator("b").count() == 0
        page.select_option("[name=colour]", "phenotype")
        expect(page.locator(".cbtitle text")).to_have_text(f"{affix}height")


def test_a_references_names_stay_text(marked_up, opened):
    result = hail_strat.project(marked_up.prefix, model=marked_up.result, keep=[f"{marked_up.affix}s200"])
    with opened(page_of(result)) as page:
        draw_all(page)
        name = f"{marked_up.affix}pop2"
        assert page.locator("b").count() == 0
        assert name in page.locator(f"{CLOUD} .textpoint").all_text_contents()
        page.locator("#proportions .chart").press("ArrowDown")
        expect(page.locator("#proportions output")).to_contain_text(f"% {name}")


def test_panel_page(marked_up, opened):
    with opened(page_of(marked_up.aims)) as page:
        draw_all(page)
        genotypes = page.locator("figure", has=page.get_by_role("heading", name="Genotypes"))
        assert set(genotypes.locator(".ytick text").all_text_contents()) == set(marked_up.aims.panel.names)
        for plot in page.locator(".chart:visible").all():
            assert plot.locator(".point, .box, .hm image").count() > 0


def test_a_biobank_stays_small(study, opened):
    text = page_of(inflated(study.result, 500_000, 10_000_000))
    assert len(text.encode()) < 7_000_000
    with opened(text) as page:
        expect(page.locator("#overview figcaption").first).to_contain_text(
            "Thinned to 6,000 of 500,000 samples"
        )
        assert 6000 <= page.locator("#overview .point").count() < 8000
        page.fill("[type=search]", "nobody")
        expect(page.locator("#found")).to_contain_text("No match among the samples drawn")
