"""The main job, with only the required dependencies. Run as a script against an installed wheel."""

import fastrobust
import numpy as np
from scipy import stats
from sklearn.datasets import load_diabetes

X, y = load_diabetes(return_X_y=True)
bmi = X[:, 2]
expected = stats.theilslopes(y, bmi)
np.testing.assert_allclose(fastrobust.theilslopes(y, bmi), expected)
np.testing.assert_allclose(fastrobust.TheilSen().fit(bmi[:, None], y).coef_, expected[0])
np.testing.assert_allclose(fastrobust.siegelslopes(y, bmi), stats.siegelslopes(y, bmi))
np.testing.assert_allclose(fastrobust.trend(y, bmi).tau, stats.kendalltau(bmi, y)[0])

# Enough rows to reach the thread pool.
rng = np.random.default_rng(0)
X = rng.normal(size=(50_000, 2))
y = X @ [2, -3] + rng.normal(0, 0.1, 50_000) + 50 * (rng.random(50_000) < 0.2)
for estimator in (fastrobust.TheilSen(), fastrobust.Ransac()):
    np.testing.assert_allclose(estimator.fit(X, y).coef_, [2, -3], atol=0.01)
np.testing.assert_allclose(fastrobust.passing_bablok(X[:, 0], 2 * X[:, 0]).slope, 2)
print("fastrobust", fastrobust.__version__, "works")
