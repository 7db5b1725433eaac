"""A table's phenotypes, read as a run reads them, but with the first fault raised."""

from plink_adapter.columns import read_columns
from plink_adapter.phenotypes import table_phenotype


def read_phenotypes(source, samples, *, names=None, zero_one=False):
    columns = read_columns(source, samples, names=names, default_name="PHENO")
    return [table_phenotype(column, zero_one) for column in columns]
