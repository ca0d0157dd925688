"""The tutorial runs and says what happens, and the manual's links lead somewhere."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, assert_close

import sslmc_cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def follow(page, cli):
    """Do what the page's blocks say. Returns Python's variables, and the output that it quotes."""
    names, quoted = {}, []
    for language, block in BLOCK.findall(text_of(page)):
        if file := re.match(r"# (\w+\.\w+)\n", block):
            Path(file[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, own := {})  # each by itself
            names |= own
        elif language == "sh":
            program, *arguments = shlex.split(block)
            done = cli(*arguments)
            assert (program, done.status) == ("sslmc", 0), done.err
        else:
            quoted.append(pd.DataFrame(map(str.split, block.splitlines())))
    return names, quoted


def test_the_tutorial_runs_and_its_claims_hold(cli):
    names, (shown,) = follow("docs/tutorial.md", cli)

    last = pd.read_csv("figures/first.csv").query("l == 30")
    assert set(shown.iloc[0]) < set(last)
    shown = shown[1:].set_axis(shown.iloc[0], axis=1)
    assert list(shown["method"]) == list(last["method"])
    stderr = last["stderr"].to_numpy()
    assert_close(shown["excess"].astype(float), stderr, last["excess"].to_numpy(), stderr)
    assert f"{last['bayes_error'].iloc[0]:.1%}" == "41.1%"

    excess = pd.read_csv("figures/sweep.csv").pivot(index="delta", columns="method")["excess"]
    assert excess["pcssl"][1] < excess["voting"][1]
    assert excess["pcssl"][5] > 2 * excess["voting"][5]
    assert (excess["soft_vote"] < excess[["pcssl", "voting"]].min(axis=1) + 0.005).all()
    assert (abs(excess["soft_vote"] - excess["noise_aware"]) < 0.01).all()
    for file in ("figures/sweep.pdf", "marked.pdf"):
        assert b"/MediaBox [ 0 0 237.6 " in Path(file).read_bytes()

    digits = pd.read_csv("figures/digits.csv").query("l == 60 and sampling == 'least_sure'")
    assert list(digits["floor"]) == pytest.approx([0.22, 0.07], abs=0.02)
    assert (digits["excess"] < 0.02).all()
    assert round(names["wine"].table["floor"][0], 3) == 0.073

    main = pd.read_csv("figures/main.csv")
    assert (main.query("l == 3 and method != 'pcssl'")["gap"] > 0).all()
    assert (main.query("l == 30")["error"] < 0.1).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", ["rules", "mixtures", "compare"])
def test_each_python_block_runs_alone(page):
    blocks = [code for kind, code in BLOCK.findall(text_of(f"docs/{page}.md")) if kind == "python"]
    assert blocks
    for block in blocks:
        exec(block, {})


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text_of(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text_of(page))
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page_and_the_python_page_every_name():
    assert all(f"(docs/{page.name})" in text_of("README.md") for page in PAGES[1:])
    assert all(f"`sslmc_cli.{name}" in text_of("docs/python.md") for name in sslmc_cli.__all__)


def test_the_citation_names_this_version():
    assert yaml.safe_load(text_of("CITATION.cff"))["version"] == sslmc_cli.__version__
