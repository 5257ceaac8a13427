"""Every Python block of the manual, and every example, runs as a reader would run it."""

import pytest

from manual import PAGES, ROOT, run, script_of, with_real_output

# The gallery's scripts run once, in plots/test_gallery.py.
EXAMPLES = sorted(set(ROOT.glob("examples/**/*.py")) - set(ROOT.glob("examples/gallery/*.py")))


def name(path):
    return path.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_page(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    assert text == with_real_output(text, tmp_path), f"run python tests/manual.py {name(page)}"


@pytest.mark.parametrize("example", EXAMPLES, ids=name)
def test_example(example, tmp_path):
    run(example, tmp_path)


def test_blocks_keep_their_lines():
    page = "Text\n```python\na = 1\n```\n```sh\nls\n```\n- Item\n  ```python\n  b = a\n  ```\n"
    lines = script_of(page).splitlines()
    assert (lines.index("a = 1"), lines.index("b = a")) == (2, 9)


def test_output_is_compared_block_by_block(tmp_path):
    block = "```python\nprint({})\n```\n\n```text\n{}\n```\n"
    first = block.format("'a  b', 1", "a b ...")
    assert with_real_output(first + block.format(2, 1), tmp_path) == first + block.format(2, 2)
