"""Whether confounding is gone from a test: the one verdict of the summary, P.summary.json and the page."""

import math
from enum import Enum

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TOLERANCE, Inflation, Intercept, TestedPhenotype
from hail_strat.data.fit import Fit, Status
from plink_adapter.frozen import frozen

#: With fewer tests three errors of lambda pass 0.3, so that a lambda within them says little.
MIN_TESTS = 500
#: Confounding counts under ``TOLERANCE`` too, where it is this share of the inflation.
MATERIAL_SHARE = 1 / 3


class State(Enum):
    """From the worst to the best. P.summary.json has the value."""

    CONFOUNDED = "confounded"
    UNKNOWN = "unknown"
    POLYGENIC = "polygenic"
    CLEAN = "clean"


@frozen
class Verdict:
    """``headline`` answers "Is it gone?". The others are whole sentences, and ``advice`` may be None."""

    state: State
    headline: str
    evidence: str
    advice: str | None = None


def verdict(tested: TestedPhenotype, analysis: Analysis) -> Verdict:
    if not tested.scan.has_lambdas:
        return Verdict(State.UNKNOWN, "Cannot tell", "No autosomal variant could be tested.")
    after, intercept = tested.scan.adjusted, tested.intercept
    measured = f"Lambda is {with_error(after.factor, after.error)}"
    if intercept is not None:
        measured += (
            f"; ancestry and relatedness alone would give {with_error(intercept.value, intercept.error)}"
        )
    if analysis.fit.is_family_cohort and tested.mixed_model is None:
        return _of_plain_test_in_families(tested, analysis, measured)
    if intercept is not None:
        return _by_intercept(tested, intercept, analysis, f"{measured}.")
    if after.n_variants < MIN_TESTS:
        evidence = f"{measured}, but the variants behind it number only {after.n_variants:,}."
        return Verdict(State.UNKNOWN, "Too few variants to tell", evidence)
    if after.exceeds_one():
        why = f"Confounding cannot be told from true effects, since {tested.why_no_intercept}."
        return Verdict(State.UNKNOWN, "Cannot tell", f"{measured}. {why}", _precaution(tested, analysis))
    headline = "Yes" if tested.scan.raw.exceeds_one() else "No inflation"
    return Verdict(State.CLEAN, headline, f"{measured}{_near_one(after)}.")


def _of_plain_test_in_families(tested: TestedPhenotype, analysis: Analysis, measured: str) -> Verdict:
    """Never clean: long shared haplotypes leave lambda too uncertain to vouch for the tail."""
    after, intercept, remedy = tested.scan.adjusted, tested.intercept, _remedy(tested, analysis)
    fact = f"{measured}. Most samples have close relatives, so"
    if after.exceeds_one() or (intercept is not None and _is_confounded(after, intercept)):
        evidence = f"{fact} true effects confound the plain test too."
        return Verdict(State.CONFOUNDED, "No: relatedness remains", evidence, remedy)
    evidence = f"{fact} the plain test's P-values are too small if the phenotype runs in families."
    return Verdict(State.UNKNOWN, "Cannot tell", evidence, remedy)


def _by_intercept(tested: TestedPhenotype, intercept: Intercept, analysis: Analysis, both: str) -> Verdict:
    after, excess = tested.scan.adjusted, intercept.value - 1
    if _is_confounded(after, intercept):
        return Verdict(State.CONFOUNDED, "No: confounding remains", both, _remedy(tested, analysis))
    # Many true effects raise lambda, and must not hide a cause that the test is known to leave in.
    is_suspect = _may_need_axes(analysis.fit) or _ignores_relatives(tested, analysis)
    material = _material(after) if is_suspect else MATERIAL_SHARE * (after.factor - 1)
    if excess > max(material, 2 * intercept.error):
        evidence = f"{both} That hints at confounding, but may be chance."
        return Verdict(State.UNKNOWN, "Cannot tell", evidence, _remedy(tested, analysis))
    if not after.exceeds_one():
        return Verdict(State.CLEAN, "No clear inflation", f"{both} Lambda is within three errors of 1.")
    if intercept.value + 2 * intercept.error >= after.factor:
        evidence = f"{both} That fits both confounding and true effects."
        advise = _remedy if excess > max(TOLERANCE, MATERIAL_SHARE * (after.factor - 1)) else _precaution
        return Verdict(State.UNKNOWN, "Cannot tell", evidence, advise(tested, analysis))
    return Verdict(
        State.POLYGENIC,
        "Yes: what is left looks polygenic",
        f"{both} The rest is local to each chromosome, as true effects are.",
        "Use P, not P_GC: genomic control over-corrects a polygenic phenotype.",
    )


def with_error(value: float, error: float) -> str:
    return f"{value:.3f} (SE {error:.3f})" if math.isfinite(error) else f"{value:.3f}"


def _is_confounded(after: Inflation, intercept: Intercept) -> bool:
    return intercept.value - 1 > max(_material(after), 3 * intercept.error)


def _material(after: Inflation) -> float:
    return min(TOLERANCE, MATERIAL_SHARE * (after.factor - 1))


def _near_one(after: Inflation) -> str:
    if after.factor < 1 - 2 * max(TOLERANCE, 3 * after.error):
        return ": under 1, as with rare variants or few samples"
    return f", within {TOLERANCE:g} of 1" if abs(after.factor - 1) <= TOLERANCE else ", within chance of 1"


def _may_need_axes(fit: Fit) -> bool:
    """Not once the last one is noise."""
    return fit.pca is None or fit.pca.n_significant == fit.k


def _ignores_relatives(tested: TestedPhenotype, analysis: Analysis) -> bool:
    fit = analysis.fit
    are_kept = analysis.settings.association.keep_related and bool(fit.roles.having(Status.RELATED).any())
    return tested.mixed_model is None and (fit.is_family_cohort or are_kept)


def _precaution(tested: TestedPhenotype, analysis: Analysis) -> str | None:
    """Without a sign of confounding there is advice only for a test that left an obvious cause in."""
    return _remedy(tested, analysis) if not analysis.fit.k or _ignores_relatives(tested, analysis) else None


def _remedy(tested: TestedPhenotype, analysis: Analysis) -> str:
    """Only what the test has not already done."""
    if _ignores_relatives(tested, analysis):
        return "Use --mixed, which allows for the relatives."
    fit, remedies = analysis.fit, []
    if not fit.k:
        remedies.append("adjust for axes (--k 10)")
    elif _may_need_axes(fit):
        remedies.append(f"adjust for more axes than {fit.k} (--k)")
    if tested.mixed_model is None:
        remedies.append("use --mixed")
    advice = ", or ".join(remedies) or "add any known batch, site or region as a covariate (--covar)"
    return f"{advice[0].upper()}{advice[1:]}."
