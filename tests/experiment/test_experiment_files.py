import re

import pytest
from typer.main import get_command

from termsets_spark.cli.main import app
from termsets_spark.errors import UserError
from termsets_spark.experiment.plan import read_experiments
from termsets_spark.settings.resolve import CONF, resolve

THESIS = resolve("thesis")
SHIPPED = {file.stem for file in (CONF / "experiments").glob("*.toml")}


def cells_of(tmp_path, text, base=THESIS):
    (tmp_path / "mine.toml").write_text(text)
    (experiment,) = read_experiments(str(tmp_path / "mine.toml"))
    return experiment.cells(base, {})


def test_all_holds_every_shipped_experiment_and_each_is_valid():
    experiments = read_experiments("all")
    assert {experiment.name for experiment in experiments} == SHIPPED - {"all"}
    assert all(experiment.candidates(THESIS) for experiment in experiments)


def test_the_help_names_every_shipped_experiment():
    name = get_command(app).commands["experiment"].params[0]
    assert set(re.findall(r"[\w-]+", name.help)) >= SHIPPED


def test_summary_ends_on_the_thesis_preset():
    (summary,) = read_experiments("summary")
    assert summary.cells(THESIS, {})[-1].settings == THESIS


def test_a_grid_multiplies_and_a_system_keeps_what_it_fixes(tmp_path):
    text = """
        settings = { terms.count = 50, termsets.pairs = 99 }
        sweep = { termsets.pairs = [1, 2], "terms.weight" = ["rf", "mor"] }
        systems = [{ name = "a", settings.termsets.pairs = 0 }, { name = "b" }]
    """
    cells = cells_of(tmp_path, text, resolve("thesis", {"terms.count": 7, "termsets.beam": 9}))
    assert [(cell.line, cell.x, cell.settings.termsets.pairs) for cell in cells] == [
        ("a, terms.weight=rf", None, 0),
        ("a, terms.weight=mor", None, 0),
        ("b, terms.weight=rf", 1, 1),
        ("b, terms.weight=mor", 1, 1),
        ("b, terms.weight=rf", 2, 2),
        ("b, terms.weight=mor", 2, 2),
    ]
    assert {(cell.settings.terms.count, cell.settings.termsets.beam) for cell in cells} == {(50, 9)}


@pytest.mark.parametrize(
    "text, message",
    [
        ("swep.terms.count = [1]", "swep"),
        ("sweep.terms.cont = [1]", "did you mean terms.count"),
        ("sweep.terms.count = [5, -1]", "terms.count"),
        ("sweep.terms.count = 5", "valid list"),
        ("sweep.terms.count = []", "at least 1"),
        ("sweep.terms.count = [5, 5]", "twice"),
        ("systems = []", "at least 1"),
        ("systems = [{ name = 'a' }, { name = 'a' }]", "two systems"),
        ("systems = [{ name = 'a', baseline = 'b' }]", "not one of the systems"),
        ("choose.terms.count = [1]\nsweep.terms.count = [2]", "cannot be chosen"),
        ("choose.corpus.top_labels = [1, 2]", "changes the documents"),
        ("include = ['mine.toml']", "includes itself"),
        ("include = ['summary']\ntitle = 'x'", "nothing else"),
        ("include = ['sumary']", "summary"),
        ("title = ", "not valid"),
    ],
)
def test_mistakes_in_a_file_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        cells_of(tmp_path, text)
