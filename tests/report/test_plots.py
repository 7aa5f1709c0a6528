"""The numbers that plots draw."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from helpers import close
from reference import SMALL, N, R, W, Y, fit_of, matrix, residuals, texts
from scipy import stats

import leastwise as lw

PLAIN, WEIGHTED = R["models"]["plain"], R["models"]["weighted"]


def points(axes):
    return np.array(axes.collections[0].get_offsets()).T


def test_the_four_diagnostic_panels():
    rows = {name: np.array(values) for name, values in WEIGHTED["augment"].items()}
    errors, standard = rows[".resid"] * np.sqrt(W), rows[".std_resid"]
    by_fitted, normal, spread, by_leverage = fit_of(WEIGHTED).plot().axes
    close(points(by_fitted), [rows[".fitted"], errors])
    close(points(normal), [stats.norm.ppf((np.arange(N) + 0.5) / N), np.sort(standard)])
    close(points(spread), [rows[".fitted"], np.sqrt(abs(standard))])
    close(points(by_leverage), [rows[".hat"], standard])
    hat, reach = next(line for line in by_leverage.lines if line.get_label().endswith("0.5")).get_data()
    close(reach**2 * hat / (1 - hat) / 5, 0.5)
    named = {*np.argsort(-abs(rows[".student_resid"]))[:3], *np.argsort(-rows[".cooksd"])[:2]}
    assert {text.get_text() for text in by_fitted.texts} == {f"row {row}" for row in named}
    for text in by_fitted.texts:
        close(text.xy, points(by_fitted)[:, int(text.get_text()[4:])])


@pytest.mark.parametrize(("n", "inset"), [(10, 3 / 8), (11, 1 / 2)])
def test_normal_quantiles_are_at_rs_plotting_positions(n, inset):
    drawn = points(lw.lm("y ~ 1", {"y": Y[:n]}).plot().axes[1])[0]
    close(drawn, stats.norm.ppf((np.arange(1, n + 1) - inset) / (n + 1 - 2 * inset)))


@pytest.mark.parametrize("n", [100, 4000])
def test_a_histogram_and_its_normal_curve(n, chunked):
    chunked(1500)
    y = np.random.default_rng(0).gamma(4, size=n)
    axes = lw.lm("y ~ 1", {"y": y}).plot("histogram").axes[0]
    counts, edges = np.histogram(y - y.mean(), 10 if n == 100 else 60)
    close([(bar.get_x(), bar.get_height()) for bar in axes.patches], np.transpose([edges[:-1], counts]))
    x, curve = axes.lines[0].get_data()
    close(curve, n * (edges[1] - edges[0]) * stats.norm.pdf(x, 0, y.std(ddof=1)))


def local_line(x, y, place):
    gaps = x - place
    reach = 1.001 * np.sort(abs(gaps))[2 * len(x) // 3 - 1]
    weights = np.clip(1 - abs(gaps / reach) ** 3, 0, 1) ** 3
    columns = np.column_stack((gaps**0, gaps))
    damping = np.diag([0, 0.002 * reach**2 * weights.sum()])  # on the slope
    return np.linalg.solve(columns.T * weights @ columns + damping, columns.T * weights @ y)[0]


def test_the_smooth_is_a_local_line_with_tricube_weights():
    axes = lw.lm("y ~ a", SMALL).plot("predictors").axes[0]
    (x, y), (places, curve) = points(axes), axes.lines[0].get_data()
    close([x, y], [SMALL["a"], residuals(matrix(["a"]), Y)])
    close(places[[0, -1]], [x.min(), x.max()])
    close(curve, [local_line(x, y, place) for place in places])


def test_many_rows_are_drawn_as_their_counts(chunked):
    chunked(7000)
    random = np.random.default_rng(0)
    x = random.uniform(-1, 3, 20_000)
    y = np.sin(x / 2) + random.normal(size=len(x)) / 50
    fit = lw.lm("y ~ x", {"y": y, "x": x})
    axes = fit.plot("predictors").axes[0]
    counts, across, up = np.histogram2d(x, fit.residuals, 120)
    close(np.ma.getdata(axes.images[0].get_array()).T, counts)
    close(axes.images[0].get_extent(), [*across[[0, -1]], *up[[0, -1]]])
    assert points(axes).shape[1] == np.isin(counts, [1, 2]).sum()
    assert np.isin(points(axes)[0], x).all()
    places, curve = axes.lines[0].get_data()
    close(curve, [local_line(x, fit.residuals, place) for place in places], atol=0.003)


def test_residuals_by_level_are_spread_about_their_place():
    x, y = points(fit_of(PLAIN).plot("predictors").axes[2])
    jitter = x - np.unique(SMALL["g"], return_inverse=True)[1]
    assert -0.25 <= jitter.min() < -0.15 < 0.15 < jitter.max() <= 0.25
    close(y, PLAIN["augment"][".resid"])


def test_added_variables():
    x, y = np.sqrt(W)[:, None] * matrix(["a", "b", "g"]), np.sqrt(W) * Y
    panels = fit_of(WEIGHTED).plot("added_variable").axes
    for column, axes in zip(range(1, 5), panels, strict=True):
        others = np.delete(x, column, axis=1)
        close(points(axes), [residuals(others, x[:, column]), residuals(others, y)])


def test_coefficients_and_their_intervals():
    axes, want = fit_of(PLAIN).plot("coefficients").axes[0], PLAIN["tidy"]["classical"]
    close(axes.lines[-1].get_xdata(), want["estimate"][1:])
    close(np.array(axes.collections[0].get_segments())[:, :, 0].T, [want["conf_low"][1:], want["conf_high"][1:]])


def test_autocorrelations():
    close(fit_of(PLAIN).plot("acf").axes[0].lines[0].get_data(), [range(1, 16), PLAIN["acf"]])


def test_the_box_cox_profile():
    curve, cutoff, peak = fit_of(PLAIN).plot("boxcox").axes[0].lines
    x = matrix(["a", "b", "g"])

    def log_lik(power):
        return -N / 2 * np.log(np.sum(residuals(x, stats.boxcox(Y / stats.gmean(Y), power)) ** 2))

    powers, drawn = curve.get_xydata()[::20].T
    best = R["boxcox"]["0.95"]["power"][0]
    close(drawn, [log_lik(power) - log_lik(best) for power in powers], atol=1e-3)
    close([cutoff.get_ydata()[0], peak.get_xdata()[0]], [-stats.chi2.ppf(0.95, 1) / 2, best], atol=3e-4)


def test_a_search_is_drawn_from_its_tables():
    stepped, chosen = lw.step(R["largest"], SMALL, direction="backward"), lw.best_subsets("y ~ a + b + d + g", SMALL)
    close(stepped.plot("path").axes[0].lines[0].get_xdata(), R["steps"][0]["path"]["score"])
    close(chosen.plot("size").axes[0].lines[0].get_xydata(), chosen.models["df", "score"].to_numpy())
    close(chosen.plot("cp").axes[0].lines[1].get_xydata(), chosen.models["df", "cp"].to_numpy())
    shades = np.reshape(chosen.plot("map").axes[0].collections[0].get_array(), (4, -1))
    assert (shades > 0).tolist() == [[term in text for text in chosen.models["formula"]] for term in "abdg"]
    bars = stepped.plot("stability").axes[0].patches
    close(sorted(bar.get_width() for bar in bars), sorted(stepped.stability()["frequency"]))


def test_a_cross_validation_is_drawn_from_its_tables():
    found = lw.cross_validate(["y ~ a", "y ~ a + g"], SMALL, repeats=2)
    errors, *panels = found.plot().axes
    rmse, error = found.table["rmse", "std_error"].to_numpy().T
    close(np.array(errors.collections[0].get_segments())[:, :, 0].T, [rmse - error, rmse + error])
    for axes, predicted in zip(panels, found.predictions["predicted"].to_numpy().reshape(2, 2, N)[:, 0], strict=True):
        close(points(axes), [predicted, Y - predicted])


def test_the_scatterplot_matrix():
    figure = lw.explore(SMALL, "y ~ a + g").plot()
    scatters = [points(axes) for axes in figure.axes if axes.collections]
    close(scatters[1], [SMALL["a"], Y])
    close([scatters[0][1].round(), scatters[2][0].round()], [np.unique(SMALL["g"], return_inverse=True)[1]] * 2)
    assert [bar.get_height() for axes in figure.axes for bars in axes.containers for bar in bars] == [15, 12, 9]
    assert f"r = {np.corrcoef(SMALL['a'], Y)[0, 1]:.2f}" in texts(figure)


def test_no_extreme_row_is_thinned_away():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    wild = np.arange(12) * 1000
    y[wild] = 20 + 3 * np.arange(12)
    fit = lw.lm("y ~ x", {"y": y, "x": x})
    figure = fit.plot()
    drawn = figure.axes[0].collections[0].get_offsets()[:, 1]
    assert len(drawn) < 5000
    assert np.isin(fit.residuals[wild].round(6), drawn.round(6)).all()
    assert "row 11000" in texts(figure)


def test_plots_of_searches_and_studies(birds):
    chosen, stepped = lw.best_subsets("body_mass_g ~ .", birds), lw.step("body_mass_g ~ .", birds)
    assert "drop island" in texts(stepped.plot("path"))
    assert "Cp against size" in texts(chosen.plot("cp"))
    assert "island" in texts(chosen.plot("stability"))
    assert "chosen" in texts(lw.cross_validate({"chosen": chosen}).plot())
    assert "Gentoo" in texts(lw.explore(birds, "body_mass_g ~ species + year").plot())
    assert "best power" in " ".join(texts(chosen.plot("boxcox")))


@pytest.mark.parametrize("values", [7, 8])
def test_a_smooth_needs_eight_values(values):
    axes = lw.lm("y ~ x", {"y": Y, "x": np.arange(N) % values}).plot("predictors").axes[0]
    assert len(axes.lines[0].get_xdata()) == (8 if values == 8 else 0)


def test_the_end_of_a_path_is_marked_as_chosen():
    path = R["steps"][0]["path"]
    marker = lw.step(R["largest"], SMALL, direction="backward").plot("size").axes[0].lines[1]
    close(marker.get_xydata(), [[path["df"][-1], path["score"][-1]]])


@pytest.mark.parametrize("n", [300, 4000])
@pytest.mark.parametrize("pieces", [pl.LazyFrame, lambda data: dd.from_dict(data, 3)], ids=["lazy", "Dask"])
def test_rows_of_later_chunks_are_drawn_and_named_where_they_lie(n, pieces, chunked):
    chunked(n // 3)
    x, y = np.random.default_rng(0).normal(size=(2, n))
    y[[5, n - 5]] = 9, -12
    fit = lw.lm("y ~ x", pieces({"y": y, "x": x}))
    axes, want = fit.plot("predictors").axes[0], np.array([x, fit.residuals])
    assert {"row 5", f"row {n - 5}"} <= {text.get_text() for text in axes.texts}
    for text in axes.texts:
        close(text.xy, want[:, int(text.get_text()[4:])])
    assert {*map(tuple, points(axes).T.round(9))} <= {*map(tuple, want.T.round(9))}


def test_of_many_coefficients_those_of_greatest_t_are_drawn():
    y, *x = np.random.default_rng(0).normal(size=(71, 200))
    fit = lw.lm("y ~ .", {"y": y} | {f"x{place}": (1 + place) * column for place, column in enumerate(x)})
    table = fit.tidy()[1:]
    strongest = table.filter(table["statistic"].abs().rank(descending=True) <= 30)
    (axes,) = fit.plot("coefficients").axes
    steps = [float(label.get_text().partition(", per ")[2] or 1) for label in axes.get_yticklabels()]
    close(axes.lines[-1].get_xdata() / steps, strongest["estimate"])
