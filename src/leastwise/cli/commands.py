"""The commands."""

import inspect
from typing import Any

import click
from click.core import ParameterSource

import leastwise as lw
from leastwise.analysis.checks import checks_table
from leastwise.analysis.comparison import comparison_table
from leastwise.analysis.prediction import UNSEEN
from leastwise.cli import options as shared
from leastwise.cli.options import Options, given, open_data
from leastwise.cli.output import Commands, print_blocks, print_json
from leastwise.model import saving
from leastwise.model.goodness import glance
from leastwise.model.notes import data_notes
from leastwise.results.comparing import common_fits
from leastwise.selection.tables import models_table, path_table, trace_table
from leastwise.show.blocks import Notes
from leastwise.show.fits import check_blocks, comparison_blocks, fit_blocks, kind_of_errors
from leastwise.show.studies import adjustment_blocks
from leastwise.sources.source import Source
from leastwise.sources.tables import plain, records

_ROW_OPTIONS = {"weights", "subset", "na_action"}


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(lw.__version__, prog_name="leastwise")
def main() -> None:
    """Least-squares regression and model selection.

    DATA is a CSV, Excel, Parquet, Arrow or JSON file, a quoted glob, example:penguins, or - for standard input.
    FORMULA is in R's syntax, where a dot stands for all the other columns.

    \b
    Example:
      leastwise select example:penguins "body_mass_g ~ ."
    """


@main.command()
@shared.data
@click.argument("formula", required=False)
@click.option("--output", type=click.Path(), metavar="FILE.html", help="Also write a page, with the scatterplots.")
@shared.as_json
@shared.reading
def explore(data: str, formula: str | None, output: str | None, as_json: bool, **options: Any) -> None:
    """Summarise the columns, and point out oddities.

    \b
    Example:
      leastwise explore example:penguins
    """
    found = lw.explore(open_data(data, options), formula)
    if output:
        found.report(output)
    if as_json:
        tables = {"summary": found._survey.summary_table(), "correlations": found._survey.correlation_table()}
        print_json(**{name: records(table) for name, table in tables.items()}, notes=found.notes)
    else:
        click.echo(found)


@main.command()
@shared.data
@click.argument("formula")
@shared.rows
@shared.errors
@click.option("--standardize", is_flag=True, help="Give each numeric predictor as z-scores.")
@shared.diagnose
@shared.save
@shared.as_json
@shared.reading
def fit(data: str, formula: str, diagnose: bool, save: str | None, as_json: bool, **options: Any) -> None:
    """Fit a model, and print its summary.

    \b
    Example:
      leastwise fit example:penguins "body_mass_g ~ species * sex" --diagnose
    """
    source = open_data(data, options)
    model = lw.lm(formula, source, **given({name: options.pop(name) for name in _ROW_OPTIONS}))
    table, checks = model._coefficients(**options), checks_table(model._fitted) if diagnose else None
    if save:
        model.save(save)
    if as_json:
        measures = {name: plain(value) for name, value in glance(model._fitted).items()}
        more = {"diagnostics": records(checks)} if checks else {}
        print_json(formula=model.formula, coefficients=records(table), glance=measures, notes=model.notes, **more)
    else:
        typed = click.get_current_context().get_parameter_source("level") is not ParameterSource.DEFAULT
        interval = options["level"] if typed else None
        caption = ", standardised" if options["standardize"] else ""
        print_blocks(
            fit_blocks(model._fitted, table, caption + _errors(options), interval)
            + (check_blocks(checks) if checks else [])
        )


def _errors(options: Options) -> str:
    kind = kind_of_errors(options["vcov"], options["cluster"])
    return kind and f", with robust errors ({kind})"


def _search(method: str, formula: str, source: Source, options: Options) -> lw.Selection:
    function = lw.best_subsets if method == "best" else lw.step
    for name in given(options).keys() - inspect.signature(function).parameters.keys():
        raise click.UsageError(f"--{name.replace('_', '-')} has no part in --method {method}.")
    return function(formula, source, **given({**options, "direction": None if method == "best" else method}))


@main.command()
@shared.data
@click.argument("formula")
@click.option("--method", type=shared.METHODS, default="best", help="Exact best subsets, or stepwise [best].")
@shared.search
@shared.rows
@click.option("--trace", is_flag=True, help="Stepwise: show every move considered.")
@click.option("--tests/--no-tests", default=True, help="Give p-values that allow for the search [tests].")
@shared.diagnose
@shared.save
@shared.as_json
@shared.reading
def select(
    data: str,
    formula: str,
    method: str,
    trace: bool,
    tests: bool,
    diagnose: bool,
    save: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Choose terms, with p-values that allow for the choosing.

    \b
    Example:
      leastwise select example:penguins "body_mass_g ~ ." --criterion bic
    """
    chosen = _search(method, formula, open_data(data, options), options)
    outcome, found = chosen._outcome, chosen._outcome.found
    if save:
        lw.Fit(outcome.predictor).save(save)
    if not as_json:
        click.echo(chosen.summary(trace, tests, diagnose))
        return
    more: Options = {"tests": records(chosen._tests)} if tests else {}
    more |= {"diagnostics": records(checks_table(outcome.fitted))} if diagnose else {}
    if isinstance(found, list):
        more["path"] = records(path_table(outcome, found))
        more |= {"trace": records(trace_table(outcome, found))} if trace else {}
    else:
        more |= {
            "models": records(models_table(outcome)),
            "proven": chosen.proven,
            "gap": plain(chosen.gap),
        }
    print_json(formula=chosen.formula, terms=chosen.terms, score=plain(chosen.score), notes=chosen.notes, **more)


@main.command()
@shared.data
@click.argument("formulas", nargs=-1, required=True)
@click.option("--folds", metavar="COUNT|loo|COLUMN", help="Also cross-validate, in these folds.")
@click.option("--groups", metavar="COLUMN", help="Keep rows with the same value in one fold.")
@click.option("--repeats", type=int, help="How many times to deal the folds [1].")
@shared.seed
@click.option("--scale", type=float, help="Cp's error variance.")
@shared.rows
@shared.as_json
@shared.reading
def compare(data: str, formulas: tuple[str, ...], scale: float | None, as_json: bool, **options: Any) -> None:
    """Compare models on the same rows.

    \b
    Example:
      leastwise compare example:penguins "body_mass_g ~ sex" \\
          "body_mass_g ~ sex + species" --folds 10
    """
    source, validation = open_data(data, options), None
    if options["folds"] or options["groups"] or options["repeats"]:
        if (options["folds"] or "").isdecimal():
            options["folds"] = int(options["folds"])
        validation = lw.cross_validate(formulas, source, **given(options))
    # The same formulas as were cross-validated: their dot leaves out the folds and groups.
    spelt = (
        dict(zip(validation._validation.names, validation._validation.formulas, strict=True))
        if validation
        else formulas
    )
    fits = common_fits(spelt, source, options["weights"], options["subset"], options["na_action"] or "omit")
    table, first = comparison_table(fits, scale), next(iter(fits.values()))
    if as_json:
        more = {"cross_validation": records(validation._scores)} if validation else {}
        print_json(models=records(table), notes=validation.notes if validation else data_notes(first), **more)
    else:
        print_blocks(
            comparison_blocks(table, first) + (validation._blocks() if validation else [Notes(data_notes(first))])
        )


@main.command()
@shared.data
@click.argument("formula")
@click.option("--controls", required=True, metavar="TERMS", help='Such as "age + region", or . for all other columns.')
@click.option(
    "--method", type=click.Choice(["auto", "full", "double", "single"]), help="Which controls to keep [auto]."
)
@click.option("--criterion", type=shared.CRITERIA, help="What to choose the controls by.")
@shared.rows
@shared.errors
@shared.as_json
@shared.reading
def adjust(data: str, formula: str, as_json: bool, **options: Any) -> None:
    """Estimate one effect, allowing for controls.

    \b
    Example:
      leastwise adjust example:penguins "log(body_mass_g) ~ sex" \\
          --controls "species + island"
    """
    source = open_data(data, options)
    inference = {name: options.pop(name) for name in ("level", "vcov", "cluster")}
    effect = lw.adjust(formula, source, **given(options))
    table = effect._coefficients(**inference)
    if as_json:
        print_json(coefficients=records(table), controls=effect.controls, method=effect.method, notes=effect.notes)
    else:
        print_blocks(adjustment_blocks(effect._adjustment, table, inference["level"], _errors(inference)))


@main.command()
@click.argument("model", type=click.Path(readable=False))
@shared.data
@click.option("--interval", type=click.Choice(["confidence", "prediction"]), help="For the mean, or for one new row.")
@shared.level
@click.option("--original-scale", is_flag=True, help="Undo a logarithm, root or reciprocal of the response.")
@click.option("--unseen", type=click.Choice(UNSEEN), default="error", help="What a level not in the fit gets [error].")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column of DATA to copy to the front; may be repeated.")
@click.option("--output", type=click.Path(), metavar="FILE", help="A CSV or Parquet file, in place of printing CSV.")
@shared.as_json
@shared.reading
def predict(model: str, data: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Predict each row of DATA from a saved MODEL.

    \b
    Example:
      leastwise fit example:penguins "body_mass_g ~ species" --save model.json
      leastwise predict model.json example:penguins --interval prediction
    """
    fitted = saving.load(model)
    saved, source = lw.Fit(fitted), open_data(data, options, fitted.spelling)
    if output or not as_json:
        saved.predict(source, output=output or "-", **options)
    if as_json:
        table = saved.predict(source, **options)
        print_json(predictions=records({name: table[name].to_list() for name in table.columns}))


@main.command()
@shared.data
@click.argument("formula")
@click.option("--output", required=True, type=click.Path(), metavar="FILE.html", help="The page to write.")
@click.option("--method", type=shared.METHODS, help="Search first, and report on the chosen model.")
@shared.search
@shared.rows
@shared.reading
def report(data: str, formula: str, output: str, method: str | None, **options: Any) -> None:
    """Write a page on a model or a search, with checks and plots.

    \b
    Example:
      leastwise report example:penguins "body_mass_g ~ ." --method best \\
          --output penguins.html
    """
    source = open_data(data, options)
    if method or given(options).keys() - _ROW_OPTIONS:
        _search(method or "best", formula, source, options).report(output)
    else:
        lw.lm(formula, source, **given(options)).report(output)
    click.echo(f"Wrote {output}")
