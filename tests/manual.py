"""Run the manual's pages. As a script, rewrite the output and the pictures that they show.

    python tests/manual.py [docs/PAGE.md ...]

A `text` block straight after a Python block is what that block prints, where `...` stands for
anything. An image straight after either is the figure that the Python block draws.
"""

import doctest
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(
    r"^[ \t]*```python\b.*\n(?P<code>(?:.*\n)*?)[ \t]*```\n"
    r"(?:\n```text\n(?P<output>(?:.*\n)*?)```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<image>[^)]+)\))?",
    re.MULTILINE,
)
# The gallery's blocks are the scripts of examples/gallery, which has its own test and draw.py.
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if page.name != "gallery.md" and BLOCK.search(page.read_text(encoding="utf-8"))
]
END_OF_BLOCK = "\f"


def script_of(text, pictures=None):
    """A page's blocks as one script, each on its own lines so that a traceback points at them.

    It saves the figures that the page shows, relative to the folder `pictures`, if that is given.
    """
    script = ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start("code")) - script.count("\n"))
        script += textwrap.dedent(block["code"])
        # A spawned worker imports the script, and must not print.
        script += f"if __name__ == '__main__': print(end={END_OF_BLOCK!r}, flush=True)"
        if pictures and block["image"]:
            path = str(pictures / block["image"])
            script += f"; import matplotlib.pyplot as _plt; _plt.savefig({path!r}, dpi=90)"
        script += "\n"
    return script


def run(script, folder):
    """What a script prints."""
    done = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env={**os.environ, "MPLBACKEND": "Agg", "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def with_real_output(text, folder, pictures=None):
    """A page's text, with what its blocks print in place of any output that differs from that."""
    script = folder / "page_of_the_manual.py"
    script.write_text(script_of(text, pictures), encoding="utf-8")
    printed = run(script, folder).split(END_OF_BLOCK)[:-1]
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for block, real in reversed(list(zip(BLOCK.finditer(text), printed, strict=True))):
        shown = block["output"]
        if shown is not None and not doctest.OutputChecker().check_output(shown, real, flags):
            real = "".join(f"{line.rstrip()}\n" for line in real.splitlines())
            text = text[: block.start("output")] + real + text[block.end("output") :]
    return text


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        print(page.name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            text = with_real_output(page.read_text(encoding="utf-8"), Path(folder), page.parent)
        page.write_text(text, encoding="utf-8", newline="\n")
