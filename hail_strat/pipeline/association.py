"""The association test of a cohort: which model each phenotype gets, and the scans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hail_strat.data.associations import Associations, MixedModel, TestedPhenotype
from hail_strat.data.fit import Fit
from hail_strat.data.limits import PHENOTYPES_PER_PASS
from hail_strat.data.settings import AssociationSettings
from hail_strat.data.shared_statistics import statistics_on
from hail_strat.genotypes.rows import FlaggedRows
from hail_strat.genotypes.source import Genotypes, rows_of
from hail_strat.methods.association import mixed
from hail_strat.methods.association.mixed import Kinship, Variances
from hail_strat.methods.association.mixed.calibration import relatives_in_families
from hail_strat.methods.association.null_model import NullModel, fit_null_model
from hail_strat.methods.association.scan import block_test
from hail_strat.methods.association.statistics import Note, untested
from hail_strat.pipeline import findings, intercepts, mixed_model
from hail_strat.pipeline.design import is_logistic
from hail_strat.pipeline.intercepts import TestedScores
from hail_strat.pipeline.kinship_variants import KinshipGenotypes
from hail_strat.pipeline.mixed_model import Segments
from hail_strat.pipeline.strata import Stratum, strata
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from hail_strat.support.batches import batches
from plink_adapter.errors import InputError

#: By the phenotype's number; a phenotype that is constant or absent in a stratum has none there.
Models = dict[int, NullModel]
#: An error says why the genotypes cannot be had. None is for when the mixed model is ruled out.
KinshipSource = KinshipGenotypes | InputError | None


def associate(study: Study, fit: Fit, kinship: KinshipSource, settings: AssociationSettings) -> Associations:
    progress.say(f"Testing {study.cohort.n_variants:,} variants.")
    test, numbers = _Test(study, fit, kinship, settings), range(len(study.cohort.phenotypes))
    reason = mixed_model.BY_FLAG if settings.mixed else None
    if settings.mixed is None:
        reason = mixed_model.why_relatives_need_it(study.cohort, fit)
    if reason is None and isinstance(kinship, InputError):
        progress.warn(f"The test is plain, with no check of whether it should be mixed. {kinship}", lead=True)
    need_mixed = (
        numbers
        if reason
        else [number for batch in batches(numbers, PHENOTYPES_PER_PASS) for number in test.plain(batch)]
    )
    for batch in batches(need_mixed, PHENOTYPES_PER_PASS):
        test.mixed(batch, reason or mixed_model.BY_STRUCTURE)
    tested = [test.tested[number] for number in numbers]
    return Associations(test.statistics, tested, study.tested_genotypes.has_dosages)


class _Test:
    """Fills ``statistics`` and ``tested``. The phenotypes of one call share each pass."""

    def __init__(self, study: Study, fit: Fit, kinship: KinshipSource, settings: AssociationSettings) -> None:
        self._study, self._cohort, self._fit = study, study.cohort, fit
        self._kinship, self._settings = kinship, settings
        self.tested: dict[int, TestedPhenotype] = {}
        n_phenotypes = len(self._cohort.phenotypes)
        self.statistics = statistics_on(study.stored.engine, n_phenotypes, self._cohort.n_variants)
        self._skip(range(n_phenotypes), ~self._cohort.variants.is_biallelic, Note.MULTIALLELIC)

    def plain(self, numbers: Sequence[int]) -> list[int]:
        """Returns the phenotypes that were not tested, because they turn out to need the mixed model."""
        left_out = {"being_set_aside_by_the_fit": self._fit.left_out(self._settings.keep_related)}
        autosomes, *others = strata(self._cohort, self._fit, *left_out.values())
        models = self._null_models(numbers, autosomes)
        inflated = self._inflated(models, autosomes) if self._settings.mixed is None else []
        numbers = [number for number in numbers if number not in inflated]
        models = {number: model for number, model in models.items() if number not in inflated}
        for stratum in (autosomes, *others):
            variants = stratum.variants(self._cohort)
            own = models if stratum is autosomes else self._null_models(numbers, stratum)
            self._scan(own, FlaggedRows.of(variants), self._study.tested_genotypes.select(variants=variants))
        self._summarize(numbers, models, left_out, {})
        self._add_plain_intercepts(models, autosomes)
        return inflated

    def mixed(self, numbers: Sequence[int], reason: str) -> None:
        if not isinstance(self._kinship, KinshipGenotypes):
            raise InputError(f"The mixed model is needed, since {reason}. {self._kinship}")
        progress.say(f"Fitting the mixed model, since {reason}.")
        cohort, fit = self._cohort, self._fit
        left_out = {"being_set_aside_by_the_fit": fit.left_out(keep_related=True)}
        if not self._settings.keep_related:
            left_out["being_a_duplicate"] = fit.roles.duplicates
        autosomes, *others = strata(cohort, fit, np.any(list(left_out.values()), axis=0))
        if not (models := self._null_models(numbers, autosomes)):
            self._summarize(numbers, models, left_out, {})
            return
        segments = Segments.of(self._study, self._kinship)
        with segments.kinship(self._phenotyped(autosomes), fit) as kinship:
            variances, scores = self._scan_mixed(models, autosomes, segments, kinship)
            for stratum in others:
                self._scan_mixed(self._null_models(numbers, stratum), stratum, segments, kinship)
            leaves_out, n_variants = segments.count > 1, len(segments.of_variant)
            records = {
                number: MixedModel(
                    reason,
                    v.heritability,
                    v.standard_error,
                    v.family_share,
                    v.is_exact,
                    leaves_out,
                    n_variants,
                )
                for number, v in zip(models, variances, strict=True)
            }
            self._summarize(numbers, models, left_out, records)
            if raised := self._raised(models):
                pruned = replace(kinship, matrix=kinship.matrix.without(~self._kinship.is_pruned))
                self.tested |= intercepts.with_intercepts(pruned, raised, scores, self._study.seed)

    def _scan_mixed(
        self, models: Models, stratum: Stratum, segments: Segments, kinship: Kinship
    ) -> tuple[list[Variances], dict[int, TestedScores]]:
        """Each stratum has variances of its own: what sex explains on X is noise on the autosomes."""
        if not models:
            return [], {}
        study, numbers, plain = self._study, list(models), list(models.values())
        groups, rows = [], []
        for variants, segment in segments.split(self._cohort, stratum.variants(self._cohort)):
            if variants.any():
                genotypes = study.tested_genotypes.select(variants=variants)
                groups.append(mixed.VariantGroup(genotypes, segment, plain))
                rows.append(FlaggedRows.of(variants))
        variances = mixed.fit_variances(kinship, plain, study.seed)
        relatives = relatives_in_families(kinship)
        scores = {number: TestedScores(model) for number, model in models.items()}
        for piece in mixed.with_random_effects(kinship, groups, variances, study.seed):
            adjusted = {
                numbers[place]: model.with_relatives(relatives)
                for place, model in zip(piece.phenotypes, piece.models, strict=True)
            }
            self._scan(adjusted, rows[piece.group], groups[piece.group].genotypes)
            if (segment := groups[piece.group].left_out) is not None:
                for number, model in adjusted.items():
                    scores[number].add(segment, model)
        return variances, scores

    def _phenotyped(self, stratum: Stratum) -> np.ndarray:
        flags = np.zeros(self._cohort.n_samples, bool)
        for phenotype in self._cohort.phenotypes:
            flags |= ~np.isnan(phenotype.values)
        return flags & stratum.samples

    def _inflated(self, models: Models, stratum: Stratum) -> list[int]:
        if not models or not isinstance(self._kinship, KinshipGenotypes):
            return []
        segments = Segments.of(self._study, self._kinship.pruned())
        with segments.kinship(self._phenotyped(stratum), self._fit) as kinship:
            verdicts = mixed.is_inflated_by_structure(kinship, list(models.values()), self._study.seed)
        return [number for number, is_inflated in zip(models, verdicts, strict=True) if is_inflated]

    def _raised(self, models: Models) -> dict[int, TestedPhenotype]:
        return {n: self.tested[n] for n in models if intercepts.needs_intercept(self.tested[n])}

    def _add_plain_intercepts(self, models: Models, stratum: Stratum) -> None:
        if not (raised := self._raised(models)):
            return
        if not isinstance(self._kinship, KinshipGenotypes):
            self.tested |= intercepts.without_intercepts(raised, intercepts.NO_KINSHIP)
            return
        scores = {number: TestedScores(models[number]).add(None, models[number]) for number in raised}
        segments = Segments.of(self._study, self._kinship.pruned())
        with segments.kinship(self._phenotyped(stratum), self._fit) as kinship:
            self.tested |= intercepts.with_intercepts(kinship, raised, scores, self._study.seed)

    def _null_models(self, numbers: Sequence[int], stratum: Stratum) -> Models:
        """The variants of a phenotype that cannot have one get their reason."""
        settings = self._settings

        def fit(number: int) -> NullModel | Note:
            phenotype = self._cohort.phenotypes[number]
            values = np.where(stratum.samples, phenotype.values, np.nan)
            if np.isnan(values).all():
                return Note.TOO_FEW_SAMPLES if stratum.samples.any() else stratum.why_empty
            if np.nanmin(values) == np.nanmax(values):
                return Note.CONSTANT_PHENOTYPE
            calibrate = settings.calibrate and settings.test != "linear"
            return fit_null_model(
                values, stratum.predictors, is_logistic=is_logistic(phenotype, settings), calibrate=calibrate
            )

        models = {}
        for number, outcome in zip(numbers, self._study.threads.stream(fit, numbers, 0), strict=True):
            if isinstance(outcome, Note):
                self._skip([number], stratum.variants(self._cohort), outcome)
            else:
                models[number] = replace(outcome, haploid=stratum.haploid)
        return models

    def _skip(self, numbers: Sequence[int], variants: np.ndarray, note: Note) -> None:
        if variants.any():
            self.statistics.write(numbers, rows_of(variants), untested(1, 1, note))

    def _scan(self, models: Models, rows: FlaggedRows, genotypes: Genotypes) -> None:
        if models and len(rows):
            task, spans = block_test(genotypes, list(models.values()))
            self.statistics.write_blocks(list(models), rows, genotypes, task, spans)

    def _summarize(
        self,
        numbers: Sequence[int],
        models: Models,
        left_out: dict[str, np.ndarray],
        records: dict[int, MixedModel],
    ) -> None:
        for number in numbers:
            self.tested[number] = findings.summarize(
                self._cohort,
                number,
                self.statistics,
                self._settings,
                left_out,
                models.get(number),
                records.get(number),
            )
            findings.warn(self._cohort, self._fit, self.tested[number], models.get(number))
