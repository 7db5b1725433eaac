"""What to tell someone who typed a flag that the command does not have."""

from collections.abc import Sequence

from hail_strat.data.keywords import OPTIONS
from hail_strat.inputs.formats import FORMATS
from hail_strat.support.option_rules import did_you_mean, flag_of
from plink_adapter.errors import InputError

#: What users of PLINK and smartpca type for our flags.
_SYNONYMS = {
    "--pca": "--k",
    "--numoutevec": "--k",
    "--indep-pairwise": "--prune-r2",
    "--phenotype": "--pheno",
    "--covariate": "--covar",
    "--covariates": "--covar",
    "--update-sex": "--sex",
    "--within": "--labels",
    "--output": "--out",
}
_ADVICE = {
    **dict.fromkeys(
        (
            "--allow-extra-chr",
            "--aec",
            "--allow-no-sex",
            "--keep-allele-order",
            "--covar-variance-standardize",
        ),
        "It is never needed: leave it out.",
    ),
    **dict.fromkeys(
        ("--file", "--ped"), "Convert the data with plink2 --make-pgen, and give that as --pfile."
    ),
    "--bcf": "--vcf reads BCF too.",
    **dict.fromkeys(
        ("--glm", "--linear", "--logistic", "--assoc"), "eigenstrat always tests; see its --test."
    ),
    "--autosome": "Axes are fitted on the autosomes anyway. To test only those, give --chr 1-22.",
}


def check_flags(arguments: Sequence[str], known: list[str], command: str) -> None:
    """Before argparse, which would first complain of a required flag that was only misspelt."""
    flags = [word.split("=")[0] for word in arguments if word.startswith("--") or _is_short_flag(word)]
    for flag in flags:
        if flag not in known:
            raise InputError(f"{command} has no option {flag}.{_hint(flag, known, command)}")
        if flags.count(flag) > 1 and flag.removeprefix("--") not in FORMATS:
            raise InputError(f"{flag} is given twice. Give it once.")


def _is_short_flag(word: str) -> bool:
    return word.startswith("-") and word[1:2].isalpha() and word != "-h"


def _hint(flag: str, known: list[str], command: str) -> str:
    if flag in _ADVICE:
        return f" {_ADVICE[flag]}"
    for option in OPTIONS.values():
        if flag == flag_of(option.name, option.metadata):
            takers = [name for name in option.metadata["commands"] if name != "gram"]
            return f" It is for {', '.join(takers)}."
    return did_you_mean(_SYNONYMS.get(flag, flag), known) or f" See hail-strat {command} --help."
