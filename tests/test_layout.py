"""The imports follow the table in docs/layout.md."""

import re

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
