import subprocess
import sys
import textwrap

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run_python(tmp_path):
    """Run code in a fresh interpreter, and return what it printed."""

    def run(code, **options):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, timeout=300, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run
