import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import hail_strat
import peers
from cohorts import populations, sample_table, write_fileset

N_SAMPLES, N_VARIANTS = 240, 6000


def build(folder, *, decorate=str):
    """Three populations, confounded phenotypes, a causal variant, an outlier, a twin and a poor sample."""
    random = np.random.default_rng(3)
    dosages, groups = populations(random, N_VARIANTS, [100, 80, 60], 0.08)
    dosages[:, 0] = 2 * (random.random(N_VARIANTS) < 0.5)
    dosages[:, 2] = dosages[:, 1]
    dosages[100] = random.binomial(2, 0.4, N_SAMPLES)
    height = 1.5 * groups + 1.3 * dosages[100] + random.normal(size=N_SAMPLES)
    sick = random.random(N_SAMPLES) < np.array([0.15, 0.5, 0.8])[groups]
    dosages[random.random(dosages.shape) < random.uniform(0, 0.01, N_SAMPLES)] = np.nan
    dosages[::2, 3] = np.nan
    rows = np.arange(N_VARIANTS)
    prefix = write_fileset(
        folder / "study",
        dosages,
        iid=[decorate(f"s{i}") for i in range(N_SAMPLES)],
        sid=[decorate(f"v{j}") for j in rows],
        # Not in the order to be drawn in.
        chromosome=np.array(["10", "2", decorate("Sca10"), decorate("Sca9")])[rows // 1500],
        bp_position=1 + rows % 1500 * 600_000,
    )
    labels = sample_table(prefix, label=[decorate(f"pop{group}") for group in groups])
    pheno = sample_table(prefix, **{decorate("height"): height, decorate("sick"): sick.astype(int)})
    return SimpleNamespace(
        prefix=prefix,
        dosages=dosages,
        groups=groups,
        height=height,
        labels=labels,
        pheno=pheno,
        result=hail_strat.eigenstrat(prefix, pheno=pheno, labels=labels),
        aims=hail_strat.aims(prefix, labels=labels, size=20, splits=2),
    )


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return build(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def marked_up(tmp_path_factory):
    """The same study, with every name full of what HTML, Plotly and Jinja would act on."""
    affix = "</script><b>&lt;%{x}{{7}}$a$"
    built = build(tmp_path_factory.mktemp("marked_up"), decorate=lambda name: affix + name)
    built.affix = affix
    return built


@pytest.fixture(scope="session")
def placed(tmp_path_factory):
    """Half of three populations on a model of the other half, with four hybrids of the first two."""
    folder, random = tmp_path_factory.mktemp("placed"), np.random.default_rng(4)
    dosages, groups = populations(random, 3000, [80, 80, 80], 0.08)
    reference, new = dosages[:, ::2], dosages[:, 1::2].copy()
    new[:, :4] = np.where(random.random((3000, 4)) < 0.5, new[:, :4], new[:, 40:44])
    prefix = write_fileset(folder / "reference", reference)
    model = hail_strat.pca(prefix, labels=sample_table(prefix, label=[f"pop{g}" for g in groups[::2]]), k=4)
    prefix = write_fileset(folder / "new", new, iid=[f"n{i}" for i in range(120)])
    return SimpleNamespace(
        prefix=prefix, model=model, groups=groups[::2], result=hail_strat.project(prefix, model=model)
    )


@pytest.fixture(scope="module")
def browser():
    chromium = peers.require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-3d-apis"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page from a file in Chromium, without WebGL. It must ask for nothing else, and log nothing."""

    @contextlib.contextmanager
    def open_page(text, width=1280, **options):
        path, events = tmp_path / "report.html", []
        path.write_text(text, "utf-8")
        page = browser.new_page(offline=True, viewport={"width": width, "height": 760}, **options)
        page.on("request", lambda r: r.url.startswith(("data:", "blob:")) or events.append(r.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.goto(path.as_uri())
        page.locator(".chart").first.scroll_into_view_if_needed()
        page.wait_for_selector(".chart[data-drawn]")
        yield page
        page.close()
        assert events == [path.as_uri()]

    return open_page
