"""The files of a relationship matrix, which ``gram`` and ``--grm`` write."""

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.keywords import input_files
from hail_strat.data.settings import Settings
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.relationships import Relationships
from hail_strat.output.files import GRAM_RECORD
from hail_strat.pipeline.gram import fitted_relationships, relationship_bands
from plink_adapter.outputs import SUMMARY, Outputs
from plink_adapter.writers import GRM_SUFFIXES, write_grm


def open_outputs(settings: Settings) -> Outputs:
    return Outputs(
        settings.output.prefix,
        command="gram",
        writes=GRM_SUFFIXES,
        inputs=input_files(settings),
        overwrite=settings.output.overwrite,
        record=GRAM_RECORD,
        other_record=SUMMARY,
    )


def write_relationships(cohort: Cohort, relationships: Relationships, outputs: Outputs) -> None:
    write_grm(outputs, cohort.samples[relationships.samples], relationship_bands(relationships))


def write_fitted_gram(analysis: Analysis, genotypes: Genotypes, outputs: Outputs) -> None:
    write_relationships(analysis.cohort, fitted_relationships(analysis, genotypes), outputs)
