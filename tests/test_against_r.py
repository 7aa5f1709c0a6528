import json
from pathlib import Path

import pytest
from helpers import close

import leastwise as lw

R = json.loads((Path(__file__).parent / "fixtures" / "r_answers.json").read_text(encoding="utf-8"))
MODEL = "body_mass_g ~ species * sex + flipper_length_mm + bill_depth_mm"


@pytest.mark.parametrize("case", R["fits"], ids=lambda case: case["formula"])
def test_formula(case, birds, tmp_path):
    fit = lw.lm(case["formula"], birds)
    assert list(fit.coef) == case["names"]
    close(fit.tidy()["estimate"], case["estimate"], 1e-7)
    close(fit.tidy()["std_error"], case["std_error"], 1e-7)
    close(fit.glance()["aic"], case["aic"])
    fit.save(tmp_path / "model.json")
    new = {name: [row[name] for row in R["new"]] for name in R["new"][0]}
    for model in (fit, lw.load(tmp_path / "model.json"), lw.lm(fit.formula, birds)):
        close(model.predict(new, interval="prediction")["upper"], case["upper"], 1e-7)


def test_tables_of_terms(birds):
    fit = lw.lm(MODEL, birds)
    for kind, sums in enumerate(R["anova"], 1):
        close(fit.anova(kind)["sum_sq"], sums)
    close(fit.vif()["vif"], R["vif"])
    close(fit.drop1()["score"], R["drop1"])


def test_weighted_influence_and_robust_errors(birds):
    fit, want = lw.lm(MODEL, birds, weights="bill_length_mm"), R["weighted"]
    close(fit.augment()[".cooksd"][:20], want["cooks"])
    close(fit.augment()[".student_resid"][:20], want["student"])
    close(fit.dfbetas()["sexmale"][:20], want["dfbetas"])
    close(fit.glance()["log_lik"], want["log_lik"])
    close(fit.tidy(vcov="HC1")["std_error"], want["HC1"])
    close(fit.tidy(vcov="HC3")["std_error"], want["HC3"])
    close(fit.tidy(cluster="island")["std_error"], want["clustered"], 1e-6)


def test_checks(birds):
    fit = lw.lm(MODEL, birds)
    close(fit.diagnose()["statistic"][:4], R["checks"], 1e-6)
    close(fit.acf(5)["acf"], R["acf"])


def test_searches(birds):
    largest = "body_mass_g ~ (species + sex + bill_depth_mm + year)^2 + island"
    close(lw.step(largest, birds, direction="backward").path["score"], R["step"])
    numeric = "body_mass_g ~ bill_length_mm + bill_depth_mm + flipper_length_mm + year"
    close(lw.best_subsets(numeric, birds, by_size=True).models["rss"][1:], R["subsets"])
