"""The imports follow the table in docs/layout.md."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

from support import ROOT


def test_imports_point_down_the_table():
    layout = (ROOT / "docs/layout.md").read_text(encoding="utf-8")
    layers = re.findall(r"(?m)^\| `(\w+)(?:/|\.py)` \|", layout)
    assert len(layers) > 10
    for place, layer in enumerate(layers):
        home = ROOT / "sslmc_cli" / layer
        for file in home.glob("*.py") if home.is_dir() else [home.with_suffix(".py")]:
            imported = re.findall(
                r"from sslmc_cli(?:\.| import )(\w+)", file.read_text(encoding="utf-8")
            )
            assert not set(imported) & set(layers[:place]), file


def test_no_imports_form_a_circle():
    imports = {}
    for file in (ROOT / "sslmc_cli").glob("*/*.py"):
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        found = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        imports[name] = {node.module for node in found}
        imports[name] |= {f"{node.module}.{alias.name}" for node in found for alias in node.names}
    assert len(imports) > 50
    TopologicalSorter(imports).prepare()


def test_a_worker_starts_without_the_slow_imports():
    slow = {"scipy.stats", "scipy.optimize", "scipy.linalg", "sklearn", "matplotlib", "numba"}
    program = f"import sys, sslmc_cli.pipeline; print(sorted({slow} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
