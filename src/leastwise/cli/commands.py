"""The commands."""

import inspect
from typing import Any

import click

import leastwise as lw
from leastwise.api.comparing import Comparison
from leastwise.cli import options as shared
from leastwise.cli.options import Options, given, open_data
from leastwise.cli.output import Commands, as_json_text, print_json, records
from leastwise.data.source import Source
from leastwise.formula.parser import parse_formula
from leastwise.formula.syntax import column
from leastwise.model import saving
from leastwise.model.prediction import UNSEEN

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
        print_json(summary=found.summary, correlations=found.correlations, notes=found.notes)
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
    if as_json:
        more = {"diagnostics": model.diagnose()} if diagnose else {}
        table, measures = model.tidy(**given(options)), records(model.glance())[0]
        text = as_json_text(formula=model.formula, coefficients=table, glance=measures, notes=model.notes, **more)
    else:
        text = model.summary(diagnose, **given(options))
    if save:
        model.save(save)
    click.echo(text)


def _without_cluster(formula: str, cluster: str | None, source: Source) -> str:
    """The clusters are no part of a dot."""
    if cluster is None:
        return formula
    name, right = source.require(cluster, "cluster"), parse_formula(formula)[1]
    has_dot = any(node.kind == "dot" for node in right.walk())
    return f"{formula} - {column(name).text}" if has_dot and name not in right.columns else formula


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
@shared.cluster
@shared.level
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
    source, inference = open_data(data, options), given({name: options.pop(name) for name in ("level", "cluster")})
    formula = _without_cluster(formula, inference.get("cluster"), source)
    chosen = _search(method, formula, source, options)
    if save:
        chosen.save(save)
    if not as_json:
        click.echo(chosen.summary(trace, tests, diagnose, **inference))
        return
    more: Options = {"diagnostics": chosen.diagnose()} if diagnose else {}
    if tests:
        more |= {"tests": chosen.tests(inference.get("cluster")), "coefficients": chosen.tidy(**inference)}
    record = ["path", *["trace"] * trace, "models", "proven", "gap"]
    more |= {name: value for name in record if (value := getattr(chosen, name, None)) is not None}
    print_json(formula=chosen.formula, terms=chosen.terms, score=chosen.score, notes=chosen.notes, **more)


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
    models = validation.formulas if validation else formulas
    comparison = Comparison(models, source, scale, **given({name: options[name] for name in _ROW_OPTIONS}))
    notes = validation.notes if validation else comparison.notes
    if as_json:
        print_json(
            models=comparison.table, notes=notes, **({"cross_validation": validation.table} if validation else {})
        )
    else:
        click.echo(f"{comparison}\n\n{validation}" if validation else comparison)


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
    inference = given({name: options.pop(name) for name in ("level", "vcov", "cluster")})
    effect = lw.adjust(formula, source, **given(options))
    if as_json:
        table = effect.tidy(**inference)
        print_json(coefficients=table, controls=effect.controls, method=effect.method, notes=effect.notes)
    else:
        click.echo(effect.summary(**inference))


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
        saved.predict(source, output=output or "-", **given(options))
    if as_json:
        print_json(predictions=saved.predict(source, **given(options)))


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
