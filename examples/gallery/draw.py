"""Redraw the gallery: every script in this folder, and the page that shows them."""

import argparse
import ast
import runpy
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"
SCRIPTS = sorted(HERE.glob("[0-9]*.py"))
INTRODUCTION = """\
# Gallery

Classic experiments, most of them from Sutton and Barto's *Reinforcement Learning: An Introduction*.
Each is a script in `examples/gallery/` to run and change. Bands are 95% confidence intervals of the
mean over the runs. One command redraws every picture, and writes this page from the scripts:

```sh
python examples/gallery/draw.py          # or name a folder, to put the pictures there instead
```
"""


def draw(script, folder):
    runpy.run_path(str(script), run_name="__main__")
    picture = folder / f"{script.stem}.png"
    plt.savefig(picture, dpi=90)
    plt.close("all")
    # A palette makes the file a third of the size.
    Image.open(picture).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(picture)


def section(script):
    source = script.read_text(encoding="utf-8")
    module = ast.parse(source)
    title, _, about = ast.get_docstring(module).partition("\n\n")
    code = "\n".join(source.splitlines()[module.body[0].end_lineno :]).strip()
    picture = f"![{title}](images/gallery/{script.stem}.png)"
    link = f"`examples/gallery/{script.name}`"
    return f"## {title}\n\n{about}\n\n{picture}\n\n{link}\n\n```python\n{code}\n```\n"


def page():
    return "\n".join([INTRODUCTION, *map(section, SCRIPTS)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="put the pictures here, not in docs/")
    given = parser.parse_args().folder
    folder = given or DOCS / "images" / "gallery"
    folder.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("Agg")
    warnings.filterwarnings("ignore", ".*non-interactive")
    for script in SCRIPTS:
        print(f"\n{script.name}", flush=True)
        draw(script, folder)
    if given is None:
        (DOCS / "gallery.md").write_text(page(), encoding="utf-8", newline="\n")
    print(f"\nThe pictures are in {folder}")
