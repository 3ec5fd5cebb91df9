"""Behaving well inside other programs."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from fastrobust import (
    Ransac,
    TheilSen,
    grouped_trend,
    passing_bablok,
    rolling_trend,
    siegelslopes,
    summarize,
    theilslopes,
    trend,
)
from numpy.testing import assert_allclose, assert_array_equal

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc or rlimits")

SETUP = """
import glob, os, numpy as np, fastrobust as fr
x = np.random.default_rng(0).random(200_000)
y = 2 * x + np.random.default_rng(1).random(200_000)
def pool_threads():
    names = [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
    return sum(name.startswith("fastrobust") for name in names)
"""


@on_linux
def test_a_forked_child_can_fit_after_the_parent_has(run_python):
    code = """
fit = lambda: (fr.theilslopes(y, x, n_jobs=2), fr.Ransac(n_jobs=2).fit(x[:, None], y).intercept_)
expected = fit()
if (child := os.fork()) == 0:
    os._exit(0 if fit() == expected and pool_threads() == 2 else 1)
print(os.waitpid(child, 0)[1])
"""
    assert run_python(SETUP + code) == "0"


@on_linux
@pytest.mark.parametrize(
    ("limits", "threads"),
    [({"OMP_NUM_THREADS": "1"}, 0), ({"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "2"}, 2)],
)
def test_the_environment_caps_the_threads(run_python, limits, threads):
    assert run_python(
        SETUP + "fr.theilslopes(y, x); print(pool_threads())", env=os.environ | limits
    ) == str(threads)


@on_linux
def test_joblib_workers_do_not_oversubscribe(run_python):
    code = """
from joblib import Parallel, cpu_count, delayed
work = lambda: fr.theilslopes(y, x) and pool_threads()
print(max(Parallel(cpu_count())(delayed(work)() for _ in range(4))))
"""
    assert run_python(SETUP + code) == "0"


def test_many_python_threads_at_once(rng):
    x, y = rng.random((2, 50_000))

    def fit(index):
        jobs = [None, 1][index % 2]
        return theilslopes(y, x, n_jobs=jobs), Ransac(n_jobs=jobs).fit(x[:, None], x + y).intercept_

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(fit, range(48))) == {fit(0)}


LONG_CALLS = {
    "TheilSen": "fr.TheilSen(n_jobs=jobs).fit(big[:, None], big[::-1])",
    "several features": "fr.TheilSen(n_jobs=jobs).fit(wide[:, :200], y[:4000])",
    "Ransac": "fr.Ransac(n_jobs=jobs, max_trials=10**12, stop_probability=1).fit(x[:, None], y)",
    "wide Ransac": "fr.Ransac(n_jobs=jobs).fit(wide, y[:4000])",
    "300 x 10,000": "fr.TheilSen(n_jobs=jobs).fit(big[:3_000_000].reshape(300, -1), y[:300])",
    "summarize": "fr.summarize(fr.Ransac().fit(wide[:, :60], y[:4000]), wide[:, :60], y[:4000], "
    "n_jobs=jobs)",
    "theilslopes": "fr.theilslopes(big, n_jobs=jobs)",
    "siegelslopes": "fr.siegelslopes(big[:8_000_000], n_jobs=jobs)",
    "passing_bablok": "fr.passing_bablok(big[::4], big[1::4], method='equivariant', n_jobs=jobs)",
    "trend": "fr.trend(big.reshape(100, -1), n_jobs=jobs)",
    "rolling_trend": "fr.rolling_trend(y, window=5000, n_jobs=jobs)",
}


@on_linux
@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_ctrl_c_stops_a_long_call_within_a_second(run_python, call):
    code = f"""
import signal, time, scipy.special
fr.Ransac, fr.TheilSen
big = np.random.default_rng(0).random(30_000_000)
wide = big[:4_000_000].reshape(4000, 1000)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for jobs in (1, 2):
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    start = time.monotonic()
    try:
        while True:
            {call}
    except KeyboardInterrupt:
        print(time.monotonic() - start < 1.3, fr.theilslopes(2 * x, x).slope)
"""
    assert run_python(SETUP + code).split() == ["True", "2.0"] * 2


@on_linux
def test_a_memory_cap_gives_memory_error(run_python):
    code = """
import resource, scipy.special
big = np.random.default_rng(0).random(6_000_000)
calls = [
    lambda: fr.theilslopes(big),
    lambda: fr.siegelslopes(big),
    lambda: fr.passing_bablok(big, big),
    lambda: fr.trend(big, autocorrelation="hamed-rao"),
    lambda: fr.TheilSen().fit(big[:, None], big),
    lambda: fr.TheilSen().fit(big.reshape(-1, 2), big[:3_000_000]),
    lambda: fr.Ransac(min_samples=0.5, max_trials=20).fit(big[:, None], big),
]
fr.Ransac().fit(x[:, None], y), fr.TheilSen
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 50 * 2**20, resource.RLIM_INFINITY))
for call in calls:
    try:
        call()
    except MemoryError:
        print("refused")
print(fr.theilslopes([0, 2, 4]).slope)
"""
    assert run_python(SETUP + code, env=os.environ | {"MALLOC_ARENA_MAX": "1"}).split() == [
        "refused"
    ] * 7 + ["2.0"]


@on_linux
@pytest.mark.parametrize("estimator", ["Ransac", "MMRegressor"])
def test_a_matrix_too_wide_for_memory_is_refused_before_any_work(run_python, estimator):
    code = f"""
import resource, scipy.sparse
X = scipy.sparse.random_array((200_000, 10_000), density=1e-4, format="csr", rng=0)
resource.setrlimit(resource.RLIMIT_AS, (16 * 2**30, resource.RLIM_INFINITY))
try:
    fr.{estimator}().fit(X, y)
except MemoryError:
    print("refused")
"""
    assert run_python(SETUP + code) == "refused"


@pytest.mark.parametrize(
    "options", ["is_data_valid=lambda X, y: True", "estimator=Ridge(), min_samples=3", "n_jobs=2"]
)
def test_the_interpreter_exits_cleanly_while_a_daemon_thread_fits(run_python, options):
    code = f"""
import threading, time
from sklearn.linear_model import Ridge
model = fr.Ransac(residual_threshold=0.1, max_trials=10**12, stop_probability=1, {options})
for _ in range(8):
    threading.Thread(target=model.fit, args=(x[:5000, None], y[:5000]), daemon=True).start()
time.sleep(0.2)
"""
    run_python(SETUP + code)


def test_the_functions_import_nothing_heavy(run_python):
    code = """
import sys, fastrobust
fastrobust.theilslopes([1, 3, 2]), fastrobust.trend([1, 3, 2])
print({"sklearn", "pandas", "matplotlib", "polars", "xarray", "dask", "scipy"} & set(sys.modules))
"""
    assert run_python(code) == "set()"


def packed(values):
    records = np.zeros(values.shape, [("id", "i4"), ("value", "f8")])
    records["value"] = values
    return records["value"]


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(values.shape)


def strided(values):
    return values[::-1].repeat(2, axis=0)[::-2]


def typed(dtype):
    return pytest.param(lambda values: values.astype(dtype), id=dtype)


@pytest.mark.parametrize(
    "disguise",
    [
        packed,
        unaligned,
        strided,
        np.asfortranarray,
        np.ndarray.tolist,
        *map(typed, [">f8", ">i8", "u1", "f4", "g", "O"]),
    ],
)
def test_odd_layouts_read_as_a_copy_does(disguise, rng):
    X = rng.integers(100, size=(60, 2)).astype(float)
    x, y = X[:, 0].copy(), X.sum(axis=1) + rng.integers(20, size=60)
    odd_X, odd_x, odd_y = map(disguise, (X, x, y))
    for fit in (theilslopes, siegelslopes, passing_bablok, trend):
        assert fit(odd_y, odd_x) == fit(y, x)
    assert_array_equal(trend(odd_X).slope, trend(X).slope)
    for Estimator in (TheilSen, Ransac):
        assert_allclose(
            Estimator().fit(odd_X, odd_y).predict(odd_X),
            Estimator().fit(X, y).predict(X),
            rtol=1e-12,
        )
    assert_array_equal(np.asarray(odd_X, float), X)


def test_progress_bars(capsys, rng):
    X, y = rng.random((50, 1)), rng.random(50)
    calls = {
        "TheilSen": lambda **options: TheilSen(**options).fit(X, y),
        "Ransac": lambda **options: Ransac(**options).fit(X, y),
        "summarize": lambda **options: summarize(Ransac().fit(X, y), X, y, **options),
        "trend": lambda **options: trend(rng.random((9, 50)), **options),
        "rolling_trend": lambda **options: rolling_trend(y, window=9, **options),
        "grouped_trend": lambda **options: grouped_trend(
            pd.DataFrame({"x": y, "k": 1}), y="x", x="x", by="k", **options
        ),
    }
    for name, call in calls.items():
        call()
        assert capsys.readouterr() == ("", "")
        call(verbose=True)
        assert f"{name}: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("fit", [theilslopes, siegelslopes, passing_bablok, trend])
def test_results_print_readably_and_pickle(fit):
    result = fit([1, 2, 3, 4, 5], [1, 2, 3, 4, 5])
    assert "Result(slope=1.0, intercept=0.0" in repr(result)
    assert pickle.loads(pickle.dumps(result)) == result
