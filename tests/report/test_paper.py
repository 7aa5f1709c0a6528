import re
import zipfile
from xml.etree import ElementTree

import pytest
from panel import PANEL

import leastwise as lw


def cells(table):
    lines = [re.sub(r"\\(.)", r"\1", line) for line in table.markdown().splitlines()[2:-2]]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


@pytest.fixture(scope="module")
def models():
    return {
        "Pooled": lw.lm("y ~ x + z", PANEL, vcov="HC3"),
        "Dummies": lw.lm("y ~ x + factor(year)", PANEL, cluster="firm"),
        "Within": lw.lm("y ~ x * g", PANEL, absorb=["firm", "year"], cluster="firm"),
        "Adjusted": lw.adjust("y ~ x", PANEL, controls=["factor(firm)", "w"], vcov="HAC", lags=2),
    }


def test_what_is_not_shown_has_a_row_and_each_column_has_its_own_errors(models):
    labels = {"x": "Capital", "g": "Grade", "gc": "Top grade", "y": "Output", "firm": "company"}
    table = lw.coefficient_table(models, keep=["g", "x", "x:gb"], labels=labels, rows={"Sample": "all"}, digits=6)
    rows = cells(table)
    assert [row[0] for row in rows[:8:2]] == ["Grade: b", "Top grade", "Capital", "Capital × Grade: b"]
    errors = [dict(model.tidy().select("term", "std_error").rows())["x"] for model in models.values()]
    assert [float(cell.strip("()")) for cell in rows[5][1:]] == pytest.approx(errors, rel=1e-5)
    assert rows[8:16] == [
        ["Response", "Output", "Output", "Output", "Output"],
        ["Year effects", "no", "yes", "yes", "no"],
        ["Company effects", "no", "no", "yes", "yes"],
        ["Other controls", "yes", "no", "no", "yes"],
        ["Sample", "all", "all", "all", "all"],
        ["Standard errors", "HC3", "clustered by company", "clustered by company", "Newey-West, 2 lags"],
        ["Clusters", "", "24", "24", ""],
        ["Rows", "167", "167", "167", "167"],
    ]
    assert rows[18] == ["Within R²", "", "", f"{models['Within'].glance()['within_r_squared'][0]:.6f}", ""]
    assert "\\hline\n{}Response" in table.latex()


def test_an_argument_overrides_every_columns_errors(models):
    table = lw.coefficient_table(models, keep="x", cluster="state", digits=6)
    errors = [dict(model.tidy(cluster="state").select("term", "std_error").rows())["x"] for model in models.values()]
    assert [float(cell.strip("()")) for cell in cells(table)[1][1:]] == pytest.approx(errors, rel=1e-5)
    assert "Standard errors (clustered by state) in brackets" in table.text()


def test_files_hold_the_same_cells(models, tmp_path):
    table = lw.coefficient_table(models, keep="x", labels={"x": "R&D <1>"})
    for suffix in ("docx", "html", "tex", "md", "txt"):
        table.save(tmp_path / f"table.{suffix}")
    with zipfile.ZipFile(tmp_path / "table.docx") as package:
        *_, document = (ElementTree.fromstring(package.read(name)) for name in package.namelist())
    found = [[cell.text or "" for cell in row.iterfind(".//{*}t")] for row in document.iterfind(".//{*}tr")]
    assert found == [["", *models], *cells(table)]
    assert "R&amp;D &lt;1&gt;" in (tmp_path / "table.html").read_text(encoding="utf-8")
    assert (tmp_path / "table.tex").read_text(encoding="utf-8").strip() == table.latex()
    with pytest.raises(lw.LeastwiseError, match="docx"):
        table.save(tmp_path / "table.doc")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"keep": ["factor(yeer)"]}, "Did you mean 'factor.year"),
        ({"labels": {"frim": "Firm"}}, "Did you mean 'firm'"),
        ({"labels": ["Capital"]}, "must be a dict"),
        ({"rows": {"Sample": [1, 2]}}, "2 cells for 4 models"),
    ],
)
def test_mistakes_are_named(models, options, words):
    with pytest.raises(lw.LeastwiseError, match=words):
        lw.coefficient_table(models, **options)
