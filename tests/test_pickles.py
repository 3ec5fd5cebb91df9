"""What each release pickled with `pickles/create.py` loads whole, and still works."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pickle_support import doubled_error, observe
from sklearn.base import clone

FOLDER = Path(__file__).parent / "pickles"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def each_file(*patterns):
    names = [path.relative_to(FOLDER).as_posix() for one in patterns for path in FOLDER.glob(one)]
    assert names
    return pytest.mark.parametrize("file", sorted(names))


def load(file):
    return pickle.loads((FOLDER / file).read_bytes())


def numbers_in(text):
    return set(re.findall(r"\d+\.\d+", text))


@each_file("*.pickle", "callbacks/*.pickle")
def test_estimators_load_whole(file):
    for model, X, predicted, attributes in load(file):
        assert_allclose(model.predict(X), predicted, rtol=1e-12)
        assert repr(model).startswith(type(model).__name__)
        for name, value in attributes.items():
            assert_array_equal(getattr(model, name), value)


@each_file("callbacks/*.pickle")
def test_loaded_callbacks_rule_a_new_fit(file, rng):
    ((model, *_),) = load(file)
    X = rng.normal(size=(60, 2))
    # `is_model_valid` refuses the majority, whose second slope is negative.
    y = X @ [1, 0] + np.where(np.arange(60) < 35, -5, 5) * X[:, 1] + rng.normal(0, 0.01, 60)
    fit = clone(model).set_params(residual_threshold=0.1).fit(X, y)
    assert_allclose(fit.coef_, [1, 5], atol=0.02)
    assert_array_equal(fit.inlier_mask_, doubled_error(y, fit.predict(X)) <= 0.1)
    assert fit.n_skips_invalid_model_ > 0


@each_file("results/*.pickle")
def test_results_load_whole(file):
    for title, case in load(file).items():
        seen = observe(case["result"], **case["arguments"])
        for name, value in case["expected"].items():
            where = f"{name} of {title}"
            if np.asarray(value).dtype.kind == "f":
                assert_allclose(seen[name], value, rtol=1e-12, atol=1e-14, err_msg=where)
            else:
                assert_array_equal(seen[name], value, err_msg=where)
        # The layout may change between releases, but no figure may go missing.
        assert set() < numbers_in(case["printed"]) <= numbers_in(str(case["result"])), title
