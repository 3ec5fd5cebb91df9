"""The code in the README, the docs, the docstrings and the examples runs, and says the truth.

With REDRAW set, as `make pictures` does, the pictures that it saves replace those in docs/images.
"""

import doctest
import os
import re
from pathlib import Path

import fastrobust
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REDRAW = "REDRAW" in os.environ


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        plt.rc_context({"figure.figsize": (6.4, 4), "savefig.dpi": 110}),
        pd.option_context("display.width", 100, "display.max_columns", 20),
    ):
        yield
    plt.close("all")
    for picture in tmp_path.glob("*.png") if REDRAW else ():
        if any(f"images/{picture.name}" in page.read_text(encoding="utf-8") for page in PAGES):
            with Image.open(picture) as image:
                small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
            small.save(ROOT / "docs" / "images" / picture.name, optimize=True)


def run_examples(text, name, namespace):
    test = doctest.DocTestParser().get_doctest(text, namespace, name, name, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    results = runner.run(test, clear_globs=False)
    namespace.update(test.globs)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("name", fastrobust.__all__)
def test_docstring(name):
    run_examples(getattr(fastrobust, name).__doc__, name, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    text, namespace = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(pycon|python)\n(.*?)```", text, re.DOTALL):
        if language == "pycon":
            run_examples(code, page.name, namespace)
        else:
            exec(code, namespace)
    for picture in tmp_path.glob("*.png"):
        assert f"images/{picture.name})" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    ("script", "arguments", "words"),
    [
        ("demo", [], "flags days [ 1  3  4 21]"),
        ("why_robust", [], "all-pairs Theil-Sen"),
        ("trend_map", [], "significant at 5%"),
        ("point_clouds", [], "The floor has 28%"),
        ("tuning_ransac", ["--largest", "4000", "--calls", "11"], "against scikit-learn"),
    ],
)
def test_example(script, arguments, words, run_python, tmp_path):
    arguments = [] if REDRAW else arguments
    path = str(ROOT / "examples" / f"{script}.py")
    assert words in run_python(
        f"import runpy, sys; sys.argv[1:] = {arguments}; runpy.run_path({path!r})"
    )
    assert script == "demo" or (tmp_path / f"{script}.png").stat().st_size > 10_000
