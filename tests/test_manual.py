"""The tutorial runs and says what happens, and the manual's links lead somewhere."""

import re
import shlex
import shutil
import subprocess
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
import yaml
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from support import ROOT, assert_close

import sslmc_cli
from sslmc_cli.results.loading import load_result

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
NUMBER = re.compile(r"[\d.]+")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def follow(page, cli, shared=()):
    """Run a page's blocks. Return their Python variables, and the output that the page quotes.

    Each Python block runs by itself, but for the variables named in `shared`.
    """
    names, quoted = {}, []
    for language, block in BLOCK.findall(text_of(page)):
        if file := re.match(r"[#%] (\w+\.\w+)\n", block):
            Path(file[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            variables = {name: names[name] for name in shared if name in names}
            exec(block, variables)
            names |= variables
        elif language == "sh":
            command, _, redirected = block.strip().partition(" > ")
            program, *arguments = shlex.split(command)
            if program == "sslmc":
                done = cli(*arguments)
                assert done.status == 0, done.err
                Path(redirected or "printed.txt").write_text(done.out, encoding="utf-8")
            elif shutil.which(program):
                subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, check=True)
        else:
            quoted.append(block)
    return names, quoted


def test_the_tutorial_runs_and_its_claims_hold(cli, capsys):
    names, (shown, quoted) = follow("docs/guides/tutorial.md", cli)

    last = pd.read_csv("figures/first.csv").query("l == 30")
    shown = pd.read_csv(StringIO(shown), sep=r"\s+")
    assert set(shown) < set(last)
    assert list(shown["method"]) == list(last["method"])
    stderr = last["stderr"].to_numpy()
    assert_close(shown["excess"].to_numpy(), stderr, last["excess"].to_numpy(), stderr)
    assert f"{last['bayes_error'].iloc[0]:.1%}" == "41.1%"

    excess = pd.read_csv("figures/sweep.csv").pivot(index="delta", columns="method")["excess"]
    assert excess["pcssl"][1] < excess["voting"][1]
    assert excess["pcssl"][5] > 2 * excess["voting"][5]
    assert (excess["soft_vote"] < excess[["pcssl", "voting"]].min(axis=1) + 0.005).all()
    assert (abs(excess["soft_vote"] - excess["noise_aware"]) < 0.01).all()
    for file in ("figures/many.pdf", "marked.pdf"):
        assert b"/MediaBox [ 0 0 237.6 " in Path(file).read_bytes()

    capsys.readouterr()  # what the Python blocks printed
    printed = cli("summary", "figures/many.csv", "--l", "5,10").out
    assert NUMBER.sub("", quoted).split() == NUMBER.sub("", printed).split()
    for stated, found in zip(NUMBER.findall(quoted), NUMBER.findall(printed), strict=True):
        # Another processor may decide a few trials otherwise, and so move a count or a digit.
        tolerance = {"rel": 0.1} if "." in stated else {"abs": 1}
        assert float(stated) == pytest.approx(float(found), **tolerance)
    assert "Soft vote" in Path("table.tex").read_text(encoding="utf-8")
    assert Path("paper.pdf").exists() == bool(shutil.which("pdflatex"))
    figure = load_result(Path("figures/many.csv")).result.figure
    assert [axis.get_ylabel()[:11] for axis in figure.axes] == ["excess risk", "probability"]

    digits = pd.read_csv("figures/digits.csv").query("l == 60 and sampling == 'least_sure'")
    assert list(digits["floor"]) == pytest.approx([0.22, 0.07], abs=0.02)
    assert (digits["excess"] < 0.02).all()
    assert round(names["wine"].table["floor"][0], 3) == 0.073


def test_the_guide_leads_from_keel_files_to_a_table_and_a_diagram(cli):
    Path("keel").mkdir()
    for name, load in {"iris": load_iris, "wine_3": load_wine, "wdbc": load_breast_cancer}.items():
        X, y = (array[::3] for array in load(return_X_y=True))
        header = [f"@relation {name}", *(f"@attribute x{n} real [0, 9]" for n in range(X.shape[1]))]
        header += [f"@attribute Class {{{', '.join(map(str, set(y.tolist())))}}}", "@outputs Class"]
        rows = [", ".join(map(str, [*x, label])) for x, label in zip(X, y, strict=True)]
        Path(f"keel/{name}.dat").write_text("\n".join([*header, "@data", *rows]))
    follow("docs/guides/main-table.md", cli)
    table = Path("table.tex").read_text(encoding="utf-8")
    assert all(text in table for text in (r"my\_svm", r"wine\_3", r"\textbf", "mean rank"))
    assert "Label spreading" in Path("printed.txt").read_text(encoding="utf-8")
    assert Path("figures/main.pdf").exists()
    assert Path("paper.pdf").exists() == bool(shutil.which("pdflatex"))


def test_the_labelling_guide_labels_the_wines(cli):
    wine = load_wine(as_frame=True)
    kinds = wine.target_names[wine.target]
    wine.data.to_csv("next_week.csv", index=False)
    names, _ = follow("docs/guides/labelling.md", cli, shared=("X", "y"))

    assert (pd.read_csv("labelled.csv")["predicted"] == kinds).mean() > 0.9
    assert names["y"].count() == 10
    assert names["y"].dropna().eq(kinds[names["y"].notna()]).all()
    assert (names["new"]["predicted"] == kinds).mean() > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", ["guides/own-methods", "guides/mixtures"])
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


def test_the_index_lists_every_page_and_the_python_page_every_name():
    index = text_of("docs/README.md")
    assert all(f"{page.name})" in index for page in PAGES if page.name != "README.md")
    names = set(re.findall(r"`sslmc_cli\.(\w+)", text_of("docs/reference/python.md")))
    assert names == {*sslmc_cli.__all__, "learn"}


def test_the_citation_names_this_version():
    assert yaml.safe_load(text_of("CITATION.cff"))["version"] == sslmc_cli.__version__
