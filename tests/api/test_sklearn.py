from helpers import close
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from leastwise.sklearn import SubsetRegressor, SubsetSelector


@parametrize_with_checks([SubsetRegressor(), SubsetRegressor("forward"), SubsetSelector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search_keep_feature_names(birds):
    frame = birds.to_pandas().rename(columns={"flipper_length_mm": "flipper (mm)", "bill_depth_mm": "y"})
    X, y = frame[["y", "flipper (mm)", "year"]], frame["body_mass_g"]
    pipeline = make_pipeline(SubsetSelector(criterion="bic").set_output(transform="pandas"), LinearRegression())
    best = GridSearchCV(pipeline, {"subsetselector__max_terms": [1, 2]}).fit(X, y).best_estimator_
    assert "flipper (mm)" in best[-1].feature_names_in_
    close(SubsetRegressor(**best[0].get_params()).fit(X, y).predict(X), best.predict(X))
