"""The code in the README, the docs, the docstrings and the examples runs, and says the truth."""

import doctest
import re
from pathlib import Path

import fastrobust
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def run_examples(text, name):
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    return doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)


@pytest.mark.parametrize("name", fastrobust.__all__)
def test_docstring(name):
    results = run_examples(getattr(fastrobust, name).__doc__, name)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text = page.read_text(encoding="utf-8")
    assert not run_examples(
        "\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL)), page.name
    ).failed
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, namespace)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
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
    path = str(ROOT / "examples" / f"{script}.py")
    assert words in run_python(
        f"import runpy, sys; sys.argv[1:] = {arguments}; runpy.run_path({path!r})"
    )
    assert script == "demo" or (tmp_path / f"{script}.png").stat().st_size > 10_000
