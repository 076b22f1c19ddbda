"""Every snippet in the docs runs, and so does every example."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MINIGRAPH = Path(sysconfig.get_path("scripts")) / "minigraph"
by_name = {"ids": lambda path: path.name}


def as_script(page):
    """The page's Python and its minigraph commands, in order."""
    steps = []
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        steps += [block] if language == "python" else map(as_python, re.findall("^minigraph .*", block, re.MULTILINE))
    return "\n".join(steps)


def as_python(line):
    command = [str(MINIGRAPH), *shlex.split(line, comments=True)[1:]]
    status = line.partition("# exit status ")[2] or 0
    return f"import subprocess; assert subprocess.call({command!r}) == {status}, {line!r}"


def run(command, folder):
    environment = os.environ | {"MPLBACKEND": "Agg", "PYTHONUTF8": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=600)


@pytest.mark.parametrize("page", list(filter(as_script, PAGES)), **by_name)
def test_the_snippets_of_a_page_run_in_order(page, tmp_path):
    done = run([sys.executable, "-c", as_script(page)], tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, **by_name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), **by_name)
def test_an_example_runs_quietly_and_ends_in_a_figure(example, tmp_path):
    done = run([sys.executable, example], tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_the_demo_shows_a_minus_y_and_says_where_its_files_are(tmp_path):
    done = run([MINIGRAPH, "demo"], tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "∂L/∂z = -0.3208\na − y = -0.3208" in done.stdout
    assert "pass:" in done.stdout
    written = list((tmp_path / "minigraph-demo").iterdir())
    assert len(written) == 2
    assert all(str(path.resolve()) in done.stdout for path in written)


@pytest.mark.parametrize("command", ["", "demo", "explain", "check", "fit", "predict"])
def test_help(command, tmp_path):
    done = run([MINIGRAPH, *command.split(), "--help"], tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"Usage: minigraph {command}")
