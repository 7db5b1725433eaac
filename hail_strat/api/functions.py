"""One function a command. Their keywords come from the declarations that the flags come from."""

from __future__ import annotations

import os
from dataclasses import Field
from typing import Any

from hail_strat.api.running import run, run_gram
from hail_strat.data.keywords import DEMO_OPTIONS, options_of
from hail_strat.inputs.formats import DATA_OPTIONS
from hail_strat.result import Result
from hail_strat.support.option_rules import File
from hail_strat.support.signatures import with_keywords


def _keywords_of(command: str) -> list[Field[Any]]:
    return [*DATA_OPTIONS, *options_of(command)]


@with_keywords(_keywords_of("pca"))
def pca(data: Any = None, **options: Any) -> Result:
    """Principal axes of ancestry, with outliers, Tracy-Widom statistics and a model for `project`.

    Parameters
    ----------
    data : path, list of paths, array of dosages, MatrixTable or VariantDataset
        The genotypes. A path is a PLINK prefix, or a VCF, BCF, BGEN or .geno file.

    Examples
    --------
    >>> result = hail_strat.pca("cohort", k=4, labels="labels.tsv")
    >>> scores = result.samples[["IID", "PC1", "PC2"]]
    """
    return run("pca", data, options)


@with_keywords(_keywords_of("eigenstrat"))
def eigenstrat(
    data: Any = None, phenotype: File | None = None, covariates: File | None = None, **options: Any
) -> Result:
    """`pca`, then a test of every variant with the axes regressed out (Price et al. 2006).

    Each variant is tested on exactly the samples that have a call, the phenotype and all covariates. Where
    there are relatives, or structure that the axes leave, the test is a mixed model.

    Parameters
    ----------
    data : path, list of paths, array of dosages, MatrixTable or VariantDataset
        The genotypes. A path is a PLINK prefix, or a VCF, BCF, BGEN or .geno file.
    phenotype, covariates : file, DataFrame, Series, array or Hail expression
        The same as ``pheno`` and ``covar``. A file or DataFrame has sample IDs, a Series is indexed by IID,
        and an array is in the order of the samples. For a MatrixTable, give column expressions or field
        names. The default phenotype is the one that comes with the genotypes, as in a .fam.

    Examples
    --------
    >>> result = hail_strat.eigenstrat("cohort", "pheno.tsv", "covar.tsv", pheno_name="HEIGHT", k=4)
    >>> best = result.assoc.nsmallest(5, "P")
    """
    return run("eigenstrat", data, {"phenotype": phenotype, "covariates": covariates, **options})


@with_keywords(_keywords_of("project"))
def project(data: Any = None, model: File | None = None, **options: Any) -> Result:
    """Place samples on saved axes or a saved panel, by least squares corrected for shrinkage.

    ``model`` is the path of a P.model, or the result that it would be written from; or a Hail Table with
    ``loadings`` and ``pca_af``, or its path.

    Parameters
    ----------
    data : path, list of paths, array of dosages, MatrixTable or VariantDataset
        The genotypes. A path is a PLINK prefix, or a VCF, BCF, BGEN or .geno file.
    model : File

    Examples
    --------
    >>> reference = hail_strat.pca("cohort", labels="labels.tsv")
    >>> groups = hail_strat.project("new", model=reference).samples[["IID", "GROUP"]]
    """
    return run("project", data, {"model": model, **options})


@with_keywords(_keywords_of("laplacian"))
def laplacian(data: Any = None, **options: Any) -> Result:
    """Laplacian eigenfunctions of the graph of similar samples (Zhang 2010).

    Parameters
    ----------
    data : path, list of paths, array of dosages, MatrixTable or VariantDataset
        The genotypes. A path is a PLINK prefix, or a VCF, BCF, BGEN or .geno file.

    Examples
    --------
    >>> scores = hail_strat.laplacian("cohort", k=2).samples[["IID", "LAP1", "LAP2"]]
    """
    return run("laplacian", data, options)


@with_keywords(_keywords_of("aims"))
def aims(data: Any = None, size: int | None = None, **options: Any) -> Result:
    """A panel of ancestry-informative markers, chosen without labels.

    Parameters
    ----------
    data : path, list of paths, array of dosages, MatrixTable or VariantDataset
        The genotypes. A path is a PLINK prefix, or a VCF, BCF, BGEN or .geno file.
    size : int
        The number of variants in the panel.

    Examples
    --------
    >>> markers = hail_strat.aims("cohort", size=20).aims["SNP"]
    """
    return run("aims", data, {"size": size, **options})


@with_keywords(_keywords_of("gram"))
def gram(data: Any = None, **options: Any) -> Any:
    """The normalised Gram matrix X'X / 2M, in input order: a BlockMatrix for a MatrixTable, else an array.

    By default it is of every polymorphic autosomal variant and every sample, called or not, as with
    ``preset="paper"``. ``out="P"`` also writes plink2's and GCTA's GRM, P.grm.bin, P.grm.N.bin and P.grm.id,
    which divides each pair by the variants called in both.

    Parameters
    ----------
    data : path, list of paths, array of dosages, MatrixTable or VariantDataset
        The genotypes. A path is a PLINK prefix, or a VCF, BCF, BGEN or .geno file.

    Examples
    --------
    >>> matrix = hail_strat.gram("cohort", min_maf=0.05)
    """
    return run_gram(data, options)


@with_keywords(DEMO_OPTIONS)
def demo(out: str | os.PathLike[str], **options: Any) -> Result:
    """Simulate the moderate design of Price et al. (2006) at ``out.data``, and correct it at ``out``.

    Beside 20,000 random variants there are 20 that only differ between the populations, and 5 causal ones.
    The options are ``seed``, ``threads``, ``no_report`` and ``overwrite``.

    Parameters
    ----------
    out : str or path

    Examples
    --------
    >>> result = hail_strat.demo("demo")
    """
    from hail_strat.simulation import simulate

    study = simulate(
        "moderate",
        out=f"{os.fspath(out)}.data",
        overwrite=options.get("overwrite", False),
        variants=20_000,
        differentiated=20,
        causal=5,
        relative_risk=1.8,
        seed=options.get("seed") or 0,
    )
    labelled = {**options, "out": out, "labels": study.truth, "label_name": "POPULATION"}
    return run("eigenstrat", study, labelled, owner="demo")
