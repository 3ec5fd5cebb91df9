"""The installed scipy's and scikit-learn's own tests, with our names patched in."""

import pytest

RANSAC = """
import sklearn.linear_model
sklearn.linear_model.RANSACRegressor = fastrobust.Ransac
"""

SLOPES = """
import scipy.stats.mstats
for module in (scipy.stats, scipy.stats.mstats):
    module.theilslopes, module.siegelslopes = fastrobust.theilslopes, fastrobust.siegelslopes
"""

# Two need a private function of scikit-learn's, and three its random stream.
NOT_FOR_US = [
    "max_trials",
    "default_residual_threshold",
    "test_ransac_fit_sample_weight",
    "warn_exceed_max_skips",
]


@pytest.mark.parametrize(
    ("patch", "modules", "selection"),
    [
        (RANSAC, ["sklearn.linear_model.tests.test_ransac"], f"not ({' or '.join(NOT_FOR_US)})"),
        (
            SLOPES,
            ["scipy.stats.tests.test_stats", "scipy.stats.tests.test_mstats_basic"],
            "theilslopes or siegelslopes",
        ),
    ],
    ids=["scikit-learn", "scipy"],
)
def test_upstream_suite(patch, modules, selection, run_python):
    arguments = ["-q", "-p", "no:cacheprovider", "--pyargs", *modules, "-k", selection]
    output = run_python(
        f"import fastrobust, pytest\n{patch}\nraise SystemExit(pytest.main({arguments}))"
    )
    assert " passed" in output.splitlines()[-1]
