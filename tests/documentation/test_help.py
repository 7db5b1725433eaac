"""help(), IDEs and the command line show the same options, and each option does something or is refused."""

import doctest
import inspect
import runpy
import shutil

import pytest

import hail_strat
from hail_strat import InputError, cli
from snippets import ROOT

COMMANDS = ["pca", "eigenstrat", "project", "laplacian", "aims", "simulate", "demo"]
#: These name the data, which is a function's first argument; or have another name as a keyword.
NOT_KEYWORDS = {"help", "mt", "1"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_a_typed_and_described_keyword(command, capsys):
    with pytest.raises(SystemExit):
        cli.main([command, "--help"])
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("  --")]
    flags = {words[0].strip("-,").replace("-", "_") for words in lines} - NOT_KEYWORDS
    function = getattr(hail_strat, command)
    parameters = inspect.signature(function).parameters
    assert len(flags) >= 5 and flags <= set(parameters)
    for name in flags:
        assert parameters[name].annotation not in (inspect.Parameter.empty, "Any")
        assert f"\n{name} : " in function.__doc__


def test_the_stub_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "write_stub.py"))
    assert tool["STUB"].read_text() == tool["stub"](), "Run: python tools/write_stub.py"


def test_the_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))
    assert tool["PAGE"].read_text("utf-8") == tool["page"](), "Run: python tools/write_reference.py"


def test_the_examples_run_and_the_shown_defaults_change_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = hail_strat.simulate("populations", out="cohort", samples=150, variants=600, fst=0.1)
    for source, target in [(study.pheno, "pheno.tsv"), (study.truth, "labels.tsv")]:
        shutil.copy(source, target)
    for extension in ("bed", "bim", "fam"):
        shutil.copy(f"cohort.{extension}", f"new.{extension}")
    (tmp_path / "covar.tsv").write_text(
        "IID AGE\n" + "".join(f"sample{i + 1} {i % 37}\n" for i in range(150))
    )
    for name in (*COMMANDS, "gram"):
        examples = doctest.DocTestParser().get_examples(getattr(hail_strat, name).__doc__)
        assert examples
        exec("".join(example.source for example in examples), {"hail_strat": hail_strat})

    parameters = inspect.signature(hail_strat.eigenstrat).parameters
    defaults = {name: each.default for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY}
    for preset in ("default", "paper"):
        spelt_out = hail_strat.eigenstrat("cohort", **defaults | {"preset": preset})
        assert spelt_out.summary == hail_strat.eigenstrat("cohort", preset=preset).summary


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("eigenstrat", {"axes": "laplacian", "solver": "exact"}, "--solver has no effect with --axes lap"),
        ("laplacian", {"solver": "iterative"}, "--solver has no effect"),
        ("aims", {"size": 5, "method": "slap", "solver": "exact"}, "--solver has no effect"),
        ("aims", {"size": 5, "method": "lap", "lambda1": 2}, "--lambda1 has no effect without --method slap"),
        ("aims", {"size": 5, "splits": 3}, "--splits has no effect without --labels"),
        ("eigenstrat", {"eigenvec": "x", "shrinkage": True}, "--shrinkage has no effect with --eigenvec"),
        ("eigenstrat", {"model": "x", "long_range_ld": True}, "--long-range-ld has no effect with --model"),
        ("eigenstrat", {"k": 0, "outlier_sd": 4}, "--outlier-sd has no effect with --k 0"),
        ("eigenstrat", {"min_overlap": 0.5}, "--min-overlap has no effect without --model"),
        ("eigenstrat", {"epsilon": 1}, "--epsilon has no effect without --axes laplacian"),
        ("pca", {"outlier_rounds": 0, "outlier_sd": 4}, "--outlier-sd has no effect"),
        ("pca", {"prune": False, "prune_r2": 0.1}, "--prune-r2 has no effect with --no-prune"),
        ("pca", {"kinship": False, "king_cutoff": 0.2}, "--king-cutoff has no effect with --no-kinship"),
        ("pca", {"k": 0}, "Only eigenstrat can do without"),
    ],
)
def test_an_option_without_effect_is_refused_before_the_data_is_opened(command, options, message):
    with pytest.raises(InputError, match=message):
        getattr(hail_strat, command)("absent", **options)


def test_turning_off_a_step_that_does_not_run_is_allowed():
    with pytest.raises(InputError, match="Cannot read x"):
        hail_strat.eigenstrat("absent", model="x", outlier_rounds=0, long_range_ld=False, solver="auto")
