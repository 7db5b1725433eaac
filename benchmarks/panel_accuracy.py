"""How good the panels are, on the public data. Prints the tables of docs/panels.md.

    python -m benchmarks.panel_accuracy --data DATA [accuracy] [inflation] [outliers]

The splits, the genotypes and the SVM come from scikit-learn and bed-reader, not from our own evaluation.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bed_reader import open_bed
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hail_strat

SIZES = (20, 55, 127)
#: Each set, and the column of its labels that is predicted.
SETS = {"kg2504": "region", "hgdp934": "region", "kg_eur_bolt": "population", "mallard": "region"}
RANKINGS: dict[str, dict[str, Any]] = {
    "slap": {"method": "slap"},
    "slap, K = 2, epsilon 1.1": {"method": "slap", "k": 2, "epsilon": 1.1},
    "lap": {"method": "lap"},
    "pca": {"method": "pca"},
    "random": {"method": "random"},
    "in": {"method": "in"},
    "fst": {"method": "fst"},
}
PUBLISHED = {"kg2504": {"Kidd": "kg2504_aims_kidd", "Seldin": "kg2504_aims_seldin"}}
Rows = Iterator[dict[str, Any]]


def read_set(data: Path, name: str) -> tuple[str, pd.DataFrame, pd.DataFrame]:
    """The prefix, the labels, and the dosages with a column for each variant."""
    prefix = str(data / name / name)
    with open_bed(f"{prefix}.bed") as bed:
        dosages = pd.DataFrame(bed.read(), index=bed.iid, columns=bed.sid)
    return prefix, pd.read_csv(data / name / "labels.tsv", sep="\t", dtype=str), dosages


def svm_predictions(
    dosages: pd.DataFrame, truth: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    svm = make_pipeline(SimpleImputer(), StandardScaler(), SVC())
    return svm.fit(dosages.to_numpy()[train], truth[train]).predict(dosages.to_numpy()[test])


def accuracy_rows(data: Path, name: str, n_splits: int, rankings: dict[str, dict[str, Any]]) -> Rows:
    """A row for each split, method, size and group: the samples tested, and those predicted right."""
    prefix, labels, dosages = read_set(data, name)
    labels, truth = labels[["FID", "IID", SETS[name]]], labels[SETS[name]].to_numpy(str)
    published = {
        title: open_bed(data / other / f"{other}.bed") for title, other in PUBLISHED.get(name, {}).items()
    }
    for split, halves in enumerate(
        StratifiedShuffleSplit(n_splits, test_size=0.5, random_state=0).split(truth, truth)
    ):
        train, test = map(np.sort, halves)
        common = {"keep": labels.iloc[train, :2], "splits": 0, "seed": split}
        predictions = {}
        for size in SIZES:
            # The labels go into the model's group summaries; the choice of variants does not see them.
            result = hail_strat.aims(prefix, size, labels=labels, **common)
            predictions["auto", size] = svm_predictions(dosages[result.aims.SNP], truth, train, test)
            placed = hail_strat.project(prefix, result, keep=labels.iloc[test, :2])
            predictions["auto, by project", size] = placed.samples.GROUP.to_numpy()
        for title, options in rankings.items():
            ranked = hail_strat.aims(prefix, max(SIZES), labels=labels, **common, **options).aims.SNP
            for size in SIZES:
                predictions[title, size] = svm_predictions(dosages[ranked[:size]], truth, train, test)
        for title, bed in published.items():
            theirs = pd.DataFrame(bed.read(), index=bed.iid).loc[dosages.index]
            predictions[title, bed.sid_count] = svm_predictions(theirs, truth, train, test)
        for (method, size), predicted in predictions.items():
            for group in np.unique(truth):
                right = predicted[truth[test] == group] == group
                yield {
                    "split": split,
                    "method": method,
                    "size": size,
                    "group": group,
                    "right": right.sum(),
                    "n": len(right),
                }


def accuracy(data: Path, n_splits: int) -> None:
    for name in SETS:
        rows = pd.DataFrame(accuracy_rows(data, name, n_splits, RANKINGS))
        sums = rows.groupby(["method", "size", "split"], sort=False)[["right", "n"]].sum()
        shares = (100 * sums.right / sums.n).groupby(["method", "size"], sort=False)
        cells = shares.mean().map("{:.1f}".format) + shares.std().map(" ({:.1f})".format)
        show(f"{name}: % right (SD over splits)", cells.unstack().loc[rows.method.unique()].fillna(""))
        sums = rows[rows["size"] == 55].groupby(["method", "group"], sort=False)[["right", "n"]].sum()
        errors = (100 - 100 * sums.right / sums.n).unstack()
        show(
            f"{name}: % wrong by group, 55 variants",
            errors.loc[sums.index.unique("method")].round(1),
        )


def inflation_rows(
    prefix: str, samples: pd.DataFrame, phenotype: pd.DataFrame, sizes: tuple[int, ...]
) -> Rows:
    """The panel comes from every other sample; the rest are placed by it, and tested."""
    # The mixed model would remove what the panel leaves.
    study = {"keep": samples[1::2], "phenotype": phenotype, "mixed": False}
    full = hail_strat.eigenstrat(prefix, outlier_rounds=0, **study).summary
    yield {"covariates": "none", "lambda": full["lambda_raw"]}
    for size in sizes:
        panel = hail_strat.aims(prefix, size, keep=samples[::2])
        adjusted = hail_strat.eigenstrat(prefix, model=panel, **study).summary["lambda_adjusted"]
        yield {"covariates": f"panel of {size:,}", "lambda": adjusted}
    yield {"covariates": "all variants", "lambda": full["lambda_adjusted"]}


def inflation(data: Path, _: int) -> None:
    sizes, studies = (10, 20, 55, 127, 500, 2000), {}
    random = np.random.default_rng(0)
    for name in ("kg2504", "hgdp934"):
        prefix, labels, _dosages = read_set(data, name)
        regions = np.unique(labels.region, return_inverse=True)[1]
        # No variant has an effect: the means of the regions span two residual SD.
        trait = labels[["FID", "IID"]].assign(
            Y=2 * regions / regions.max() + random.standard_normal(len(labels))
        )
        studies[name] = list(inflation_rows(prefix, labels[["FID", "IID"]], trait, sizes))
    with tempfile.TemporaryDirectory() as folder:
        study = hail_strat.simulate("extreme", out=f"{folder}/study", samples=2000)
        disease = pd.read_csv(study.pheno, sep="\t")
        studies["FST 0.01"] = list(inflation_rows(study.prefix, disease[["FID", "IID"]], disease, sizes))
    lambdas = pd.DataFrame(
        {name: pd.DataFrame(rows).set_index("covariates")["lambda"] for name, rows in studies.items()}
    )
    removed = (lambdas.iloc[0] - lambdas) / (lambdas.iloc[0] - 1)
    show(
        "Lambda (share of the inflation removed)",
        lambdas.map("{:.2f}".format) + removed.map(" ({:.0%})".format),
    )


def outliers(data: Path, _: int) -> None:
    prefix, labels, _dosages = read_set(data, "hgdp942_ho")
    humans = labels[labels.IID.isin(read_set(data, "hgdp934")[1].IID)][["FID", "IID"]]
    moved = {}
    for title, run, options in (
        ("Laplacian", hail_strat.laplacian, {}),
        ("PCA", hail_strat.pca, {"outlier_rounds": 0}),
    ):
        without = run(prefix, k=6, kinship=False, keep=humans, **options).fit.scores
        with_them = run(prefix, k=6, kinship=False, **options).fit.scores[humans.index]
        moved[title] = np.abs(np.corrcoef(without.T, with_them.T).diagonal(6))
    show(
        "|r| of each axis with and without the 8 outliers", pd.DataFrame(moved, index=range(1, 7)).T.round(3)
    )


def show(title: str, table: pd.DataFrame) -> None:
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples(name=None)]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, row)) + " |" for row in rows), sep="\n", flush=True)


def main() -> None:
    parts = {"accuracy": accuracy, "inflation": inflation, "outliers": outliers}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public data sets")
    parser.add_argument("--splits", type=int, default=10)
    arguments = parser.parse_args()
    logging.getLogger("hail_strat").setLevel(logging.ERROR)
    for name in arguments.parts or parts:
        parts[name](arguments.data, arguments.splits)


if __name__ == "__main__":
    main()
