"""The site. Its pages are plain Markdown, and the hooks below add what only a site can show."""

import re

import fastrobust
from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import getLogger

project = "fastrobust"
release = fastrobust.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"
smartquotes = False
myst_heading_anchors = 3

autodoc_typehints = "none"
numpydoc_show_class_members = False
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "pydata_sphinx_theme"
html_title = f"{project} {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_sidebars = {"**": ["pages"]}
html_theme_options = {"navbar_center": [], "secondary_sidebar_items": ["page-toc"]}


def adapt_links(app: Sphinx, page: str, source: list[str]) -> None:
    """Point to the site's copies of the root's pages, and list each example's script."""
    source[0] = source[0].replace("](../README.md", "](index.md")
    source[0] = source[0].replace("](../CHANGELOG.md", "](changelog.md")
    if page == "examples":
        listing = r"\g<0>\n\n```{literalinclude} \1\n```"
        source[0] = re.sub(r"(?m)^Script: \[.*\]\((.*)\)$", listing, source[0])


def link_names(app: Sphinx, tree: nodes.document) -> None:
    """Link each public name that is set as code, such as `Plane.fit`, to its page."""
    for code in list(tree.findall(nodes.literal)):
        name = code.astext().removesuffix("()")
        is_free = not isinstance(code.parent, (nodes.title, nodes.reference, pending_xref))
        if is_free and name.partition(".")[0] in fastrobust.__all__:
            target = f"fastrobust.{name}"
            code.replace_self(
                pending_xref("", code.deepcopy(), refdomain="py", reftype="obj", reftarget=target)
            )


def require_pages(app: Sphinx, env: BuildEnvironment) -> None:
    """Warn of a public name that has no page."""
    for name in fastrobust.__all__:
        if f"fastrobust.{name}" not in env.domains["py"].objects:
            getLogger(__name__).warning("%s has no page; list it in docs/reference.rst", name)


def setup(app: Sphinx) -> None:
    """Connect the hooks."""
    app.connect("source-read", adapt_links)
    app.connect("doctree-read", link_names)
    app.connect("env-check-consistency", require_pages)
