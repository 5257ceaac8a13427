"""The gallery runs, finds the known answers, and is what its page shows."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DRAW = ROOT / "examples" / "gallery" / "draw.py"

# Computed with separate code. A sampled figure is allowed about four standard errors.
KNOWN = {
    "5×5, uniform value of (0, 1)": (8.789292, 2e-6),
    "4×4, uniform value of (0, 1)": (-14, 2e-6),
    "Student, value of the first state": (6, 2e-6),
    "Forest, value of the first state": (26.244, 2e-6),
    "RiverSwim, value of the first state": (2.801580, 2e-6),
    "Value with no cars": (421.414063, 2e-6),
    "Chance from 75": (0.64, 2e-6),
    "Value of the even belief": (19.371368, 1e-4),
    "Best value": (-11.656854, 1e-3),
    "Mean reward, greedy": (1.021, 0.023),
    "Mean reward, ε 0.1": (1.302, 0.023),
    "Mean reward, UCB": (1.387, 0.023),
    "Mean reward, gradient": (1.352, 0.023),
    "Regret, UCB": (330.9, 4),
    "Regret, Thompson": (41.3, 2.5),
    "Error after 100 episodes, TD(0), α 0.1": (0.0552, 0.005),
    "Error after 100 episodes, Monte Carlo, α 0.03": (0.0939, 0.008),
    "Least error, 4-step TD": (0.2635, 0.02),
    "Least error, true online TD(0.8)": (0.2540, 0.02),
    "Return in the last 100 episodes, Q-learning": (-50.07, 1.2),
    "Return in the last 100 episodes, SARSA": (-26.90, 1.0),
    "Return in the last 100 episodes, Expected SARSA": (-20.78, 0.3),
    "Share of left at the end, Q-learning": (0.120, 0.015),
    "Share of left at the end, Double Q-learning": (0.070, 0.013),
    "Steps in episode 3, planning 50": (17.68, 0.8),
    "Steps with tiles": (117.5, 2),
    "Steps with RBFs": (105, 12),
    "Largest value, on average": (0.9050, 0.005),
    "Last weight, TD": (331.6, 20),
}


def test_the_gallery_draws_every_picture_and_finds_the_known_answers(tmp_path):
    command = [sys.executable, "-X", "utf8", DRAW, tmp_path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    printed = dict(re.findall(r"^(.+): (-?[\d.]+)$", done.stdout, re.MULTILINE))
    found = {name: float(printed[name]) for name in KNOWN}
    assert found == {name: pytest.approx(x, abs=slack) for name, (x, slack) in KNOWN.items()}
    kept = (ROOT / "docs" / "images" / "gallery").glob("*.png")
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in kept}


def test_the_page_shows_the_scripts_as_they_are():
    page = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert page == runpy.run_path(str(DRAW))["page"](), "run python examples/gallery/draw.py"
