"""Every Python block of the manual, and every example, runs as a reader would run it."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^[ \t]*```python\b.*\n((?:.*\n)*?)[ \t]*```", re.MULTILINE)


def script_of(text):
    """A page's blocks as one script, each on its own lines so that a traceback points at them."""
    script = ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n"))
        script += textwrap.dedent(block[1])
    return script


def run(script, folder):
    environment = {**os.environ, "MPLBACKEND": "Agg", "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def name(path):
    return path.relative_to(ROOT).as_posix()


# The gallery's scripts, which are also its page's blocks, run once, in plots/test_gallery.py.
EXAMPLES = sorted(set(ROOT.glob("examples/**/*.py")) - set(ROOT.glob("examples/gallery/*.py")))
PAGES = {
    name(page): script
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if page.name != "gallery.md" and (script := script_of(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path):
    script = tmp_path / "page_of_the_manual.py"
    script.write_text(PAGES[page], encoding="utf-8")
    run(script, tmp_path)


@pytest.mark.parametrize("example", EXAMPLES, ids=name)
def test_example(example, tmp_path):
    run(example, tmp_path)


def test_blocks_keep_their_lines():
    page = "Text\n```python\na = 1\n```\n```sh\nls\n```\n- Item\n  ```python\n  b = a\n  ```\n"
    assert script_of(page).splitlines() == ["", "", "a = 1", *[""] * 6, "b = a"]
