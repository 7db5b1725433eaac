"""Results to draw, and a reader of the page that shares no code with it."""

import base64
import csv
import html
import io
import json
import re
from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.associations import Associations, Inflation, TestedPhenotype
from hail_strat.data.fit import Roles, Status
from hail_strat.data.statistics import Statistics
from hail_strat.methods.association.statistics import Field
from hail_strat.output.report.page import render
from hail_strat.pipeline.findings import summarize_scan
from plink_adapter.covariates import Covariates
from plink_adapter.phenotypes import Phenotype
from variant_tables import table_of


def page_of(result):
    summary = result.summary | {"next": ["hail-strat eigenstrat --pheno PHENOTYPES"]}
    summary["settings"] = summary["settings"] | {"out": "some/folder/study"}
    return b"".join(render(result, summary)).decode()


def text_of(page):
    text = re.sub(r"<style.*</style>|<[^>]*>", " ", markup_of(page), flags=re.S)
    return " ".join(html.unescape(text).split())


def downloads_of(page):
    """The rows of each CSV file that the page offers, by its name."""
    links = re.findall(r'<a download="([^"]*)" href="data:text/csv;base64,([^"]*)"', markup_of(page))
    return {name: csv_rows(base64.b64decode(content)) for name, content in links}


def csv_rows(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def markup_of(page):
    return page[: page.index("<script")]


def data_of(page):
    """What the page ships: the shared samples, then each figure."""

    def unpack(item):
        if "bdata" not in item:
            return item
        return np.frombuffer(base64.b64decode(item["bdata"]), "<" + item["dtype"]).reshape(item["shape"])

    scripts = re.findall(r'<script type="application/json">([^<]*)</script>', page)
    return [json.loads(script, object_hook=unpack) for script in scripts]


def inflated(small, n_samples, n_variants, *, n_phenotypes=1, k=10, stem="s", n_outliers=300):
    """A result of any size with random contents, on a real one's settings. Names start with ``stem``."""
    random = np.random.default_rng(1)

    def named(numbers):
        return pl.select(pl.lit(stem) + pl.Series(numbers).cast(pl.String)).to_series()

    rows = np.arange(n_variants)
    contigs = pl.Series([str(number) for number in range(1, 23)]).gather(rows * 22 // n_variants)
    variants = pl.DataFrame(
        {"CHR": contigs, "SNP": named(rows), "BP": rows % (n_variants // 22 + 1) * 300 + 1}
    )
    groups = np.minimum(random.geometric(0.1, n_samples), 60)
    scores = random.normal(size=(n_samples, k)) + 2 * random.normal(size=(61, k))[groups]
    roles, outliers = Roles.all_fitted(n_samples), random.choice(n_samples, n_outliers, replace=False)
    roles.assign(outliers, Status.OUTLIER, "round=1,axis=1,sd=7.0")
    scores[outliers] *= 3
    names = [f"{stem}{number}" for number in range(n_phenotypes)]
    cohort = replace(
        small.cohort,
        samples=pl.DataFrame(
            {"FID": named(-np.arange(n_samples)), "IID": named(np.arange(n_samples)), "SEX": 0}
        ),
        genome=replace(small.cohort.genome, variants=table_of(variants)),
        labels=named(groups),
        phenotypes=[Phenotype(name, random.normal(size=n_samples), False) for name in names],
        covariates=Covariates([], np.empty((n_samples, 0))),
    )
    fitted, values = rows[:: max(1, n_variants // 200_000)], np.geomspace(100, 1, k)
    fit = replace(
        small.fit,
        roles=roles,
        scores=scores / np.linalg.norm(scores, axis=0),
        n_fitted=n_samples,
        eigenvalues=values,
        variance_shares=values / 5000,
        tracy_widom=values,
        call_rate=random.uniform(0.97, 1, n_samples),
        variants=fitted,
        groups=None,
        ancestry=None,
        loadings=random.uniform(-0.01, 0.01, (len(fitted), k)).astype(np.float32),
    )
    statistics = np.zeros((n_variants, 1, len(Field)), np.float32)
    adjusted = random.standard_normal(n_variants, np.float32) ** 2
    adjusted[random.choice(n_variants, 1000, replace=False)] = random.uniform(40, 70, 1000)
    statistics[:, 0, Field.CHI_SQUARE], statistics[:, 0, Field.RAW_CHI_SQUARE] = adjusted, 4 * adjusted[::-1]
    # Every phenotype reads the one copy.
    shared = Statistics(1, n_variants)
    shared.read = lambda _, span: statistics[span, 0]
    scan = summarize_scan(shared, 0, cohort.genome.autosomal(), 0)
    tests = [TestedPhenotype(name, False, n_samples, None, {}, scan) for name in names]
    return replace(small, cohort=cohort, fit=fit, associations=Associations(shared, tests))


def with_lambdas(tested, before, after, *, n_variants=50_000, n_hits=0):
    raw, adjusted = (
        Inflation(factor, n_variants, n_hits, 2.33 / max(n_variants, 1) ** 0.5) for factor in (before, after)
    )
    return replace(tested, scan=replace(tested.scan, raw=raw, adjusted=adjusted))
