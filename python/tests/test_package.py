"""The manual, the example notebook, the stubs and the package as a whole."""

import inspect
import re
import sys
from types import ModuleType

import nbclient
import nbformat
import pytest
from models import REPOSITORY

import imminent as im


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/python-tutorial.md",
        "docs/classic.md",
        "docs/dynamic-structure.md",
        "docs/from-simpy.md",
    ],
)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    blocks = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := ModuleType("page"))
    exec("\n".join(blocks), vars(module))


@pytest.mark.filterwarnings("ignore")
def test_the_notebook_runs_and_has_rich_displays():
    notebook = nbformat.read(REPOSITORY / "python" / "examples" / "queue.ipynb", as_version=4)
    nbclient.execute(notebook, timeout=120)
    displays = [it["data"] for cell in notebook.cells for it in cell.get("outputs", []) if "data" in it]
    svg, html = "image/svg+xml", "text/html"
    assert [max(it.keys() - {"text/plain"}) for it in displays] == [
        svg,
        html,
        svg,
        html,
        html,
        html,
        svg,
        html,
    ]
    assert displays[4][html].startswith("<iframe")


def test_the_stubs_match_the_module(run_python, tmp_path):
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nignore_missing_imports = True\n[mypy-pandas.*,polars.*,pyarrow.*]\nfollow_imports = skip\n"
    )
    # PyO3 generates `__all__`, and implements `__getattr__` inside `__getattribute__`.
    (tmp_path / "allowed.txt").write_text(r"imminent\._native\.(__all__|\w+\.__getattr__)")
    options = "--mypy-config-file=mypy.ini", "--allowlist=allowed.txt"
    assert "Success" in run_python("-m", "mypy.stubtest", *options, "imminent._native").stdout


def test_every_public_name_has_a_docstring():
    classes = [
        it for module in (im, im.cells) for name in module.__all__ if callable(it := getattr(module, name))
    ]
    members = [
        getattr(owner, name)
        for owner in classes
        for base in getattr(owner, "__mro__", ())
        if base.__module__.startswith("imminent")
        for name, member in vars(base).items()
        if not name.startswith("_") and (callable(member) or inspect.isdatadescriptor(member))
    ]
    assert len(members) > 100
    assert [it for it in classes + members if not it.__doc__] == []


def test_the_import_loads_no_heavy_module(run_python):
    code = "import sys, imminent; print(*sys.modules)"
    assert not {"inspect", "random", "pandas", "pyarrow", "imminent.blocks"} & set(
        run_python(code=code).stdout.split()
    )
