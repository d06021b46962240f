"""What a command loads before it starts, and what a first run says."""

import os
import re
import subprocess
import sys

import pytest
from monitoring import plants

from tagsift.cli.main import run

LOADED = "import sys; from tagsift.cli.main import run; assert not run(sys.argv[1:]); print(*sys.modules)"
KERNELS = """
from tagsift.kernels.compiler import kernel

@kernel
def twice(x):
    return 2 * x
"""
FIRST_RUN = """
from tagsift.cli import commands, main
from tagsift.workers.threads import map_threads

def dispatch(_):
    from small import twice
    print(map_threads(twice, [1, 2.5], n_jobs=2))

commands.dispatch = dispatch
main.main()
"""


def python(script, *arguments, **options):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


def loaded(result):
    return {name.partition(".")[0] for name in result.stdout.splitlines()[-1].split()}


@pytest.mark.parametrize("command", ["", "scan", "learn", "critical", "watch"])
def test_help_loads_nothing_heavy(command):
    result = python(LOADED, *command.split(), "--help")
    assert "Usage: tagsift" in result.stdout
    assert not loaded(result) & {"numpy", "polars", "numba", "jinja2", "markdown_it"}


@pytest.mark.parametrize("command", ["demo", "inspect", "critical", "learn", "scan", "watch", "replay"])
def test_help_describes_every_option(command):
    text = python(LOADED, command, "--help", env=os.environ | {"COLUMNS": "500"}).stdout
    options = re.findall(r"^│[ *]{1,4}(--.*?) *│$", text, re.M)
    assert options and [line for line in options if not re.search(r"  [^ \[]", line)] == []


def test_help_ignores_the_line_breaks_of_docstrings():
    text = python(LOADED, "watch", "--help", env=os.environ | {"COLUMNS": "300"}).stdout
    assert "`mqtt://host/plant/#`, `mqtts://" in text


@pytest.mark.parametrize(
    "command",
    ["inspect run.csv", "scan run.csv --model model --select 2 --out report"],
    ids=["inspect", "scan"],
)
def test_a_warm_run_neither_compiles_nor_loads_what_only_learning_needs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plants.model().save("model")
    plants.frame(plants.broken(plants.signals(400, 5), "pump1", "offset", 150, 330)).write_csv("run.csv")
    assert run(command.split()) == 0
    result = python(LOADED, *command.split())
    assert not loaded(result) & {"sklearn", "matplotlib", "pandas", "distributed"}
    assert "Compiling" not in result.stderr


@pytest.fixture
def read_only_install(tmp_path):
    """A file where the cache's folder would be refuses even root."""
    (tmp_path / "small.py").write_text(KERNELS)
    (tmp_path / "__pycache__").touch()

    def start(home):
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        environment |= {"HOME": str(tmp_path / home), "XDG_CACHE_HOME": str(tmp_path / home / "cache")}
        result = python(FIRST_RUN, cwd=tmp_path, env=environment)
        assert result.stdout == "[2, 5.0]\n"
        return result.stderr

    return start


def test_only_a_first_run_says_that_it_compiles(read_only_install):
    said = [read_only_install("home") for _ in range(2)]
    assert said == ["Note: Compiling kernels for this processor. Later runs skip this step.\n", ""]


def test_with_nothing_writable_the_note_names_the_remedy(read_only_install):
    said = read_only_install("__pycache__")
    assert "Compiling" in said and "NUMBA_CACHE_DIR" in said and "skip" not in said


@pytest.mark.parametrize("method", ["robust", "paper"])
def test_critical_needs_no_scikit_learn(method, tmp_path):
    rows = (f"{row % 7},{row * 3 % 11},{int(row % 10 == 0)}" for row in range(100))
    (tmp_path / "table.csv").write_text("\n".join(["a,b,failed", *rows]))
    result = python(LOADED, "critical", tmp_path / "table.csv", "--label", "failed", "--method", method)
    assert "numba" in loaded(result) and "sklearn" not in loaded(result)
