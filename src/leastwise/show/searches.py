"""Summaries of searches. A naive p-value never stands alone in them."""

import numpy as np

from leastwise.errors import counted, listed
from leastwise.model.coefficients import Uncertainty, coefficient_table
from leastwise.model.fitted import Fitted
from leastwise.model.importance import unique_shares
from leastwise.model.notes import coefficient_notes, data_notes
from leastwise.search.stepwise import Step, Stepwise
from leastwise.search.subsets import BestSubsets, Ranking
from leastwise.selection.outcome import Outcome
from leastwise.selection.tables import models_table, path_table, trace_table, with_moves
from leastwise.show.blocks import (
    Block,
    Format,
    Grid,
    Heading,
    Notes,
    Paragraph,
    cell,
    grid,
    number,
    p_value,
    score,
    share,
    stars,
)
from leastwise.show.fits import coefficient_grid, estimate, goodness_lines, some_rows, without_aliased
from leastwise.sources.tables import Columns

CRITERION_NAMES = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "cp": "Cp",
    "adjr2": "adjusted R²",
    "p": "p-value",
    "vif": "VIF",
}
_FORMATS: dict[str, Format] = {"adjr2": share, "p": p_value}
_DIRECTIONS = {"both": "Stepwise selection in both directions", "backward": "Stepwise backward elimination"}
_MODELS_SHOWN = 20
_COEFFICIENTS_SHOWN, _TERMS_SHOWN, _MOVES_SHOWN = 30, 20, 30


def criterion_name(outcome: Outcome) -> str:
    return CRITERION_NAMES[outcome.search.criterion.name]


def _score_format(outcome: Outcome) -> Format:
    return _FORMATS.get(outcome.search.criterion.name, score)


def method_sentence(outcome: Outcome) -> str:
    """Fit to paste into a paper."""
    search, problem = outcome.search, outcome.problem
    criterion, rules, name = search.criterion, search.rules, criterion_name(outcome)
    conditions = []
    if isinstance(search, Stepwise):
        method = _DIRECTIONS.get(search.direction, "Stepwise forward selection")
        if criterion.name == "p":
            limits = {"forward": f"{search.alpha:g} to enter", "backward": f"{search.alpha_drop:g} to stay"}
            name = f"F tests (p < {limits.get(search.direction) or ' and '.join(limits.values())})"
        elif criterion.name == "vif":
            name = f"variance inflation (at most {search.max_vif:g})"
        conditions += [f"charging {search.min_gain:g} more for each term"] if search.min_gain else []
    else:
        proven = isinstance(outcome.found, Ranking) and outcome.found.proven
        method = (
            "An exact best-subsets search"
            if proven
            else "A best-subsets search, stopped before its proof was complete,"
        )
    name += f" with k = {criterion.k:.3g}" if criterion.k is not None else ""
    conditions += (
        [f"always keeping {listed(outcome.largest.formula.keeping(rules.keep).labels)}"] if rules.keep.any() else []
    )
    conditions += [f"allowing at most {counted(rules.max_terms, 'term')}"] if rules.max_terms < problem.terms else []
    conditions += [f"allowing at most {counted(rules.max_coefficients, 'coefficient')}"] if rules.is_capped else []
    conditions += ["keeping the lower terms of any interaction or power"] if len(rules.needs) else []
    sentence = (
        f"{method} by {name} chose {int(outcome.model.sum())} of {counted(problem.terms, 'candidate term')} on "
        f"{outcome.largest.reduction.tally}{', weighted' if outcome.largest.reduction.weighted else ''}"
    )
    sentence += f", {listed(conditions)}." if conditions else "."
    return sentence + (
        f" The chosen model was then fitted on {outcome.held_out.n} held-out rows." if outcome.held_out else ""
    )


def search_blocks(outcome: Outcome, trace: bool = False) -> list[Block]:
    """The method, and what the search did."""
    found = outcome.found
    record = _step_blocks(outcome, found, trace) if isinstance(found, list) else _subset_blocks(outcome, found)
    return [Paragraph(method_sentence(outcome)), *record]


def chosen_blocks(outcome: Outcome, tests: Columns | None) -> list[Block]:
    fitted = outcome.fitted
    table = coefficient_table(fitted, Uncertainty.classical(fitted))
    fit_lines = [line.partition(", AIC")[0] for line in goodness_lines(fitted, test=False)]
    blocks: list[Block] = [Heading("Chosen model"), Paragraph(str(outcome.formula))]
    if len(table["term"]) > _COEFFICIENTS_SHOWN:
        blocks += _strongest_terms(fitted, table)
    elif outcome.held_out:
        blocks.append(coefficient_grid(without_aliased(table)))
    else:
        estimates: dict[str, tuple[str, Format]] = {"term": ("term", str), "estimate": ("estimate", estimate)}
        blocks.append(grid(some_rows(table, fitted.regression.kept), estimates))
    blocks.append(Paragraph("\n".join(fit_lines)))
    return blocks + (_test_blocks(outcome, tests) if tests and tests["term"] else [])


def _strongest_terms(fitted: Fitted, table: Columns) -> list[Block]:
    """A line for each term, since the levels' own rows would bury them."""
    design, kept, shares, rows = fitted.design, fitted.regression.kept, unique_shares(fitted), []
    order = np.argsort(-shares, kind="stable")
    for term in order[:_TERMS_SHOWN].tolist():
        own = kept[design.owner[kept] == term]
        values = table["estimate"][own[design.slopes[own]] if design.slopes[own].any() else own]
        effect = " to ".join(number(value, 3) for value in dict.fromkeys(np.sort(values)[[0, -1]])) if len(own) else ""
        if len(own) == 1 or design.slopes[own].any():
            rows.append([table["term"][own[0]], str(len(own)), number(values[0]), share(shares[term])])
        else:
            rows.append([design.formula.labels[term], str(len(own)), effect, share(shares[term])])
    legend = (
        "Own R² is what R² loses without the term. A range is that of a term's coefficients, each measured from the "
        f"first level. For all {len(table['term'])} coefficients, fit the formula above."
    )
    if rest := [design.formula.labels[term] for term in order[_TERMS_SHOWN:]]:
        legend += f" The other {counted(len(rest), 'term')} each have under {shares[order[_TERMS_SHOWN - 1]]:.1g}."
    return [Grid(("term, strongest first", "df", "estimate", "own R²"), rows), Paragraph(legend)]


def selection_blocks(outcome: Outcome, trace: bool = False, tests: Columns | None = None) -> list[Block]:
    on_data = data_notes(outcome.largest)
    notes = [note for note in selection_notes(outcome) if note not in on_data]
    if tests is None and not outcome.held_out:
        notes.append(
            "The usual p-values ignore the search and would mislead. For ones that allow for it, call tests()."
        )
    sentence, *record = search_blocks(outcome, trace)
    return [sentence, Notes(on_data, "Data"), *record, *chosen_blocks(outcome, tests), Notes(notes)]


def selection_notes(outcome: Outcome) -> list[str]:
    return [*outcome.notes, *coefficient_notes(outcome.fitted)]


def _step_blocks(outcome: Outcome, steps: list[Step], trace: bool) -> list[Block]:
    value = {criterion_name(outcome): ("score", _score_format(outcome))}
    blocks: list[Block] = []
    if trace:
        table = trace_table(outcome, steps)
        columns: dict[str, tuple[str, Format]] = {
            "move": ("action", str),
            "term": ("term", str),
            "df": ("df", str),
        }
        moves = grid(table, columns | {"sum of sq": ("sum_sq", number), "RSS": ("rss", _rss)} | value, labels=2)
        edges = np.cumsum([0, *(len(step.rss) for step in steps)])
        for at in range(len(with_moves(steps))):
            blocks += [
                Heading(f"Step {at + 1}"),
                Grid(moves.header, moves.rows[edges[at] : edges[at + 1]], 2),
            ]
    columns = {"step": ("step", str), "move": ("action", str), "term": ("term", str), "df": ("df", str)}
    path = grid(path_table(outcome, steps), columns | {"RSS": ("rss", _rss)} | value, labels=3)
    if len(path.rows) > _MOVES_SHOWN and not trace:
        ends = _MOVES_SHOWN // 3
        path = Grid(path.header, [*path.rows[:ends], ["...", *[""] * 5], *path.rows[-ends:]], path.labels)
    return [*blocks, Heading("Path"), path]


def _rss(value: float) -> str:
    return number(value, 6)


def _subset_blocks(outcome: Outcome, ranking: Ranking) -> list[Block]:
    """The models side by side, so that a reader sees what the good ones share."""
    table, labels = models_table(outcome), outcome.largest.formula.labels
    by_size = isinstance(outcome.search, BestSubsets) and outcome.search.by_size
    shown = slice(None if by_size else _MODELS_SHOWN)
    models, name, form = ranking.models[shown], criterion_name(outcome), _score_format(outcome)
    used = models.sum(axis=0) > 0
    settled = models.all(axis=0) & (np.count_nonzero(used) > _TERMS_SHOWN)
    varied = sorted(sorted((used & ~settled).nonzero()[0], key=lambda term: -models[:, term].sum())[:_MOVES_SHOWN])
    rows = [[labels[term], *("x" if held else "." for held in models[:, term])] for term in varied]
    rows.append([f"{name} behind", *(cell(value, _behind(form)) for value in table["delta"][shown])])
    header = ["df" if by_size else "rank", *map(str, table["df"] if by_size else range(1, len(models) + 1))]
    legend = f"The best has {name} {form(table['score'][ranking.best])}."
    if settled.any():
        legend += f" All of these also hold the other {counted(int(settled.sum()), 'term')} of the chosen model."
    if hidden := np.count_nonzero(used & ~settled) - len(varied):
        legend += f" {counted(int(hidden), 'more term')} differ between them."
    if not used.all():
        legend += f" In none of these: {listed(np.array(labels)[~used])}."
    title = "Best models of each size" if by_size else "Best models"
    return [Heading(f"{title} (x marks a term that the model holds)"), Grid(header, rows), Paragraph(legend)]


def _behind(form: Format) -> Format:
    return lambda value: form(value).removeprefix("0") if form is share else f"{value:.{1 if value < 99.9 else 0}f}"


def _test_blocks(outcome: Outcome, tests: Columns) -> list[Block]:
    columns: dict[str, tuple[str, Format]] = {"term": ("term", str), "df": ("df", str)}
    meaning = "These are ordinary F tests on the held-out rows, which the search never saw."
    if not outcome.held_out:
        columns |= {"naive p": ("p_naive", p_value), "conditional p": ("p_conditional", p_value)}
        meaning = (
            "Report the adjusted p: it allows for the search having chosen these terms, which the naive p ignores. It "
            "assumes independent normal errors of equal variance, and that no true term was missed: a stand-in for one "
            "can be significant."
        )
        if (np.isnan(tests["p_conditional"]) & ~np.isnan(tests["p_naive"])).any():
            meaning += " This search is too costly to repeat, so a cautious bound stands in for the conditional p."
    columns |= {"p-value" if outcome.held_out else "adjusted p": ("p_value", p_value), "": ("p_value", stars)}
    if len(tests["term"]) > _MOVES_SHOWN:
        meaning = f"These are the {_TERMS_SHOWN} least of {len(tests['term'])} p-values; tests() has all. {meaning}"
        tests = some_rows(tests, np.lexsort((tests["p_naive"], tests["p_value"]))[:_TERMS_SHOWN])
    return [Heading("Tests that allow for the search"), grid(tests, columns), Paragraph(meaning)]
