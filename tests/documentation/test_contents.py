"""The pages lead to each other, and their lists leave nothing out."""

import re
from dataclasses import fields

import pytest

import peers
from hail_strat.data.keywords import OPTIONS
from hail_strat.inputs.formats import DATA_OPTIONS
from hail_strat.simulation.options import SimulationOptions
from hail_strat.support.option_rules import flag_of
from snippets import PAGES, ROOT

FLAG = re.compile(r"--[a-z0-9][\w-]*")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """(file, anchor) of each link within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} - {file for file, _ in links(readme)} == set()


def test_the_architecture_shows_every_package():
    tree = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("```")[1]
    packages = {file.parent.name for file in (ROOT / "hail_strat").rglob("__init__.py")}
    assert {name for name in packages if f"{name}/" not in tree} == set()


@pytest.mark.parametrize("plink", ["plink2", "plink1.9"])
def test_usage_compares_every_flag_that_plink_has_too(plink):
    options = (*DATA_OPTIONS, *OPTIONS.values(), *fields(SimulationOptions))
    ours = {flag_of(option.name, option.metadata) for option in options}
    shared = ours & set(FLAG.findall(peers.run(plink, "--help")))
    section = prose(ROOT / "docs" / "usage.md").split("## Flags that differ")[1].split("\n## ")[0]
    assert len(shared) > 20
    assert shared - set(FLAG.findall(section)) == set()
