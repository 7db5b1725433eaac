"""What every function and command does. With ``out``, the place is checked before the work."""

import contextlib
from typing import Any

from hail_strat.data.keywords import settings_of, without_data
from hail_strat.inputs.formats import named_data
from hail_strat.inputs.hail_objects import without_hail_objects
from hail_strat.output import files
from hail_strat.output.views import view_of
from hail_strat.pipeline.commands import analyse
from hail_strat.pipeline.fst import fst_table
from hail_strat.pipeline.gram import screened_matrix, screened_relationships
from hail_strat.pipeline.memory import spare_bytes
from hail_strat.pipeline.opening import open_study
from hail_strat.pipeline.screening import screen
from hail_strat.result import Result
from hail_strat.support import progress
from hail_strat.support.forking import check_not_forked
from hail_strat.support.version import __version__


def run(command: str, data: Any, keywords: dict[str, Any], owner: str | None = None) -> Result:
    """``owner`` is the command that the files belong to, if it is another."""
    check_not_forked()
    data, keywords = named_data(data, keywords)
    settings = settings_of(command, keywords)
    with contextlib.ExitStack() as stack:
        journal = stack.enter_context(progress.journal())
        progress.say(f"hail-strat {__version__} {command}")
        outputs = (
            None if settings.output.out is None else stack.enter_context(files.open_outputs(settings, owner))
        )
        data, plain = without_hail_objects(data, settings)
        study, given_axes = stack.enter_context(open_study(data, plain))
        if outputs is not None and command == "eigenstrat":
            from hail_strat.output import association_files

            association_files.expect(study.cohort, settings, outputs)
        named = {name for name, value in keywords.items() if value is not None}
        found = analyse(study, plain, given_axes, named)
        result = Result(
            without_data(settings), *found, fst_table(study, found.fit), study.stored.engine.name, journal
        )
        if outputs is not None and settings.output.grm:
            from hail_strat.output.gram_files import write_fitted_gram

            write_fitted_gram(result, study.genotypes, outputs)
        study.stored.check_unchanged()
        if outputs is not None:
            result.summary.update(files.write_files(result, result.summary, outputs))
        return result


def run_gram(data: Any, keywords: dict[str, Any]) -> Any:
    from hail_strat.output import gram_files

    check_not_forked()
    data, keywords = named_data(data, keywords)
    settings = settings_of("gram", keywords)
    with contextlib.ExitStack() as stack:
        outputs = (
            None if settings.output.out is None else stack.enter_context(gram_files.open_outputs(settings))
        )
        data, settings = without_hail_objects(data, settings)
        study, _ = stack.enter_context(open_study(data, settings))
        view = view_of(study.cohort.source)
        spare_bytes(view.gram_bytes(study.cohort.n_samples), settings.resources.memory)
        screening = screen(study, settings.screening)
        if outputs is not None:
            relationships = screened_relationships(study, screening, settings)
            gram_files.write_relationships(study.cohort, relationships, outputs)
        whole = view.gram(screened_matrix(study, screening))
        study.stored.check_unchanged()
        return whole
