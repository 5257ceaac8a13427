"""Every routine job on this checkout. Needs only Python 3.11+ and Rust.

Each command sets up what it needs in .venv, and skips whatever is already up to date.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
LOCKS = ROOT / "requirements"
TOUR = ROOT / "examples" / "tour.py"
TOUR_EXTRAS = ["gymnasium", "plot"]
OLDEST_TESTS = [
    "tests/models/test_arrays.py",
    "tests/models/test_layouts.py",
    "tests/planning/test_known_answers.py",
    "tests/features/test_fitting.py",
    "tests/offline/test_batch_methods.py",
    "tests/bandits/test_evaluation.py",
    "tests/offline/test_logs.py",
    "tests/data/test_estimate.py",
    "tests/process/test_full_disk.py",
    "tests/envs/test_gymnasium_versions.py",
    "tests/envs/test_classic_control.py",
    "tests/envs/test_blackjack.py",
    "tests/ppo/test_vector_environments.py",
    "tests/jit/test_faithful_compiling.py",
    "tests/jit/test_params.py",
]
WHEEL_SOURCES = ["Cargo.lock", "Cargo.toml", "licenses", "pyproject.toml", "python", "rust"]
NOTICES = ROOT / "licenses" / "THIRD-PARTY.txt"
CARGO_ABOUT = "cargo-about@0.9.3"


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


PYTHON = python_of(VENV)


def run(*command: str | Path, cwd: Path = ROOT, **variables: str) -> None:
    """Run a command with .venv's tools on the path, and stop if it fails."""
    print("+", *(f"{name}={value}" for name, value in variables.items()), *command, flush=True)
    environment = {
        # Only the installed wheel may be imported.
        **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        "PATH": f"{PYTHON.parent}{os.pathsep}{os.environ.get('PATH', '')}",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PYO3_PYTHON": str(PYTHON),
        "PYTHONUTF8": "1",
        **variables,
    }
    if status := subprocess.run(command, cwd=cwd, env=environment, check=False).returncode:
        sys.exit(status)


def pip(*arguments: str | Path, python: Path = PYTHON) -> None:
    run(python, "-m", "pip", "--quiet", *arguments)


def refresh(name: str, inputs: Iterable[Path], work: Callable[[], None]) -> None:
    """Do `work` unless it has already been done on the same contents of `inputs`."""
    digest = hashlib.sha256()
    for path in sorted(inputs):
        digest.update(path.relative_to(ROOT).as_posix().encode() + b"\0" + path.read_bytes())
    stamp = VENV / f"{name}.stamp"
    if not stamp.exists() or stamp.read_text() != digest.hexdigest():
        stamp.unlink(missing_ok=True)
        work()
        stamp.write_text(digest.hexdigest())


def make_environment() -> None:
    # The link to Python breaks when the interpreter that made the environment is removed.
    if not PYTHON.exists():
        shutil.rmtree(VENV, ignore_errors=True)
    refresh("venv", [], lambda: run(sys.executable, "-m", "venv", VENV))


def install_requirements(group: str) -> None:
    if shutil.which("cargo") is None:
        sys.exit("cargo was not found: install Rust from https://rustup.rs and open a new shell")
    make_environment()
    locked = LOCKS / f"{group}.txt"
    refresh(group, [locked], lambda: pip("install", "--no-deps", "--requirement", locked))


def install_wheel() -> None:
    def build() -> None:
        with tempfile.TemporaryDirectory() as folder:
            run(PYTHON, "-m", "maturin", "build", "--release", "--out", folder)
            pip("install", "--no-deps", "--force-reinstall", *Path(folder).glob("*.whl"))

    paths = (path for name in WHEEL_SOURCES for path in (ROOT / name, *(ROOT / name).rglob("*")))
    refresh("wheel", (p for p in paths if p.is_file() and "__pycache__" not in p.parts), build)


def tour() -> None:
    """run examples/tour.py, which saves tour.png here"""
    install_requirements("tour")
    install_wheel()
    run(PYTHON, TOUR, cwd=Path.cwd())


def test(*arguments: str) -> None:
    """run every test; with arguments, run only pytest on them"""
    install_requirements("test")
    install_wheel()
    if arguments:
        run(PYTHON, "-m", "pytest", *arguments)
        return
    # With less optimisation, the scalar kernels grow so large that they take minutes to compile.
    run("cargo", "test", "--quiet", "--locked", "--release", "--workspace")
    run(PYTHON, "-m", "pytest", "-q", "-n", "auto", "--dist", "worksteal")
    run(PYTHON, "-m", "pytest", "-q", "-m", "simd", TDZERO_SIMD="scalar")


def oldest() -> None:
    """run a quick part of the tests on the oldest dependencies that pyproject.toml allows"""
    install_requirements("test")
    install_wheel()
    locked, folder = LOCKS / "oldest.txt", VENV / "oldest"

    def install() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        pip(
            "install",
            "--no-deps",
            "--no-compile",
            "--only-binary=:all:",
            "-t",
            folder,
            "-r",
            locked,
        )

    refresh("oldest", [locked], install)
    run(PYTHON, "-m", "pytest", "-q", *OLDEST_TESTS, PYTHONPATH=str(folder))


def lint() -> None:
    """check style, layers, types and stubs, in Python and Rust"""
    install_requirements("test")
    install_wheel()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    run(PYTHON.with_name("lint-imports"), "--no-cache")
    run(PYTHON, "-m", "mypy")
    run(PYTHON, "-m", "mypy.stubtest", "--mypy-config-file", "pyproject.toml", "tdzero._core")
    run("cargo", "fmt", "--all", "--check")
    run("cargo", "clippy", "-q", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings")


def docs() -> None:
    """build the manual into site/, and fail on a broken link"""
    install_requirements("test")
    run(PYTHON, "-m", "mkdocs", "build")


def bench(*arguments: str) -> None:
    """time tdzero beside its peers: bench [NAME ...] [--only TEXT] [--repeats N]"""
    install_requirements("bench")
    install_wheel()
    run(PYTHON, "-m", "benchmarks", *arguments)


def notices() -> None:
    """rewrite the licence notices of the crates in the wheel, and fail if they were out of date"""
    make_environment()
    tools, settings = VENV / "tools", NOTICES.parent
    # Only its matching of licence texts needs optimising. All of it would take far longer to build.
    quick = ("--debug", "--config=profile.dev.package.spdx.opt-level=2")
    install = ("cargo", "install", "--quiet", "--locked", "--features=cli", "--root", tools)
    run(*install, *quick, CARGO_ABOUT, CARGO_PROFILE_DEV_DEBUG="false")
    run("cargo", "fetch", "--quiet", "--locked")
    before = NOTICES.read_text("utf-8")
    # Offline, the notices depend on Cargo.lock alone.
    generate = (tools / "bin" / "cargo-about", "generate", "--frozen", "--fail", "--workspace")
    run(*generate, "-c", settings / "about.toml", "-o", NOTICES, settings / "about.hbs")
    # Some crates' files have Windows line ends, which Git may change.
    NOTICES.write_text(after := NOTICES.read_text("utf-8"), "utf-8", newline="\n")
    if after != before:
        sys.exit(f"{NOTICES.relative_to(ROOT)} was out of date: commit its new contents")


def package() -> None:
    """build the sdist and its wheel into dist/, and run the tour from a clean install"""
    install_requirements("tour")
    with tempfile.TemporaryDirectory() as name:
        outside = Path(name)
        run(PYTHON, "-m", "maturin", "sdist", "--out", outside)
        (sdist,) = outside.glob("*.tar.gz")
        # A target folder of its own, so that nothing compiled from the checkout is reused.
        build = ("wheel", "--no-deps", "--no-cache-dir", "--quiet", sdist)
        run(PYTHON, "-m", "pip", *build, cwd=outside, CARGO_TARGET_DIR=str(outside / "target"))
        (wheel,) = outside.glob("*.whl")
        if "-abi3-" not in wheel.name:
            sys.exit(f"{wheel.name} is not an abi3 wheel")
        with zipfile.ZipFile(wheel) as files:
            carried = [files.read(x) for x in files.namelist() if x.endswith(NOTICES.name)]
        if carried != [NOTICES.read_bytes()]:
            sys.exit(f"{wheel.name} does not carry {NOTICES.name}")

        run(sys.executable, "-m", "venv", outside / "clean")
        clean = python_of(outside / "clean")
        wanted = f"{wheel}[{','.join(TOUR_EXTRAS)}]"
        pip("install", "--constraint", LOCKS / "tour.txt", wanted, python=clean)
        run(clean, shutil.copy(TOUR, outside), cwd=outside)
        if not (outside / "tour.png").exists():
            sys.exit("the tour saved no tour.png")

        (ROOT / "dist").mkdir(exist_ok=True)
        for built in (sdist, wheel):
            print("Built", shutil.copy(built, ROOT / "dist"))


def lock(*arguments: str) -> None:
    """rewrite requirements/ from pyproject.toml; `lock --upgrade` moves to newer versions"""
    make_environment()
    pip("install", "uv")
    resolve = (PYTHON, "-m", "uv", "pip", "compile", "pyproject.toml", "--universal", "--quiet")
    resolve_for = (*resolve, "--python-version", "3.11", "--no-annotate")
    command = (*resolve_for, "--custom-compile-command", "python dev.py lock")
    # The groups share one environment, so their versions are chosen together.
    together = "requirements/all.txt"
    run(*command, "--all-extras", "--group=test", "--group=bench", "-o", together, *arguments)
    for group in ("tour", "test", "bench"):
        extras = [f"--extra={x}" for x in TOUR_EXTRAS] if group == "tour" else ["--all-extras"]
        run(*command, *extras, f"--group={group}", "-c", together, "-o", LOCKS / f"{group}.txt")
    # Without --upgrade, the versions in the file would stay even where a floor has been lowered.
    floors = ("--all-extras", "--resolution=lowest-direct", "--only-binary=:all:", "--upgrade")
    run(*command, *floors, "-o", LOCKS / "oldest.txt")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"tdzero needs Python 3.11 or later, not {sys.version.split()[0]}")
    jobs: list[Callable[..., None]]
    jobs = [tour, test, oldest, lint, docs, bench, notices, package, lock]
    parser = argparse.ArgumentParser(prog="python dev.py", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for job in jobs:
        own_help = job not in (test, bench, lock)
        command = commands.add_parser(job.__name__, help=job.__doc__, add_help=own_help)
        command.set_defaults(job=job, passes_on=not own_help)
    chosen, rest = parser.parse_known_args()
    if rest and not chosen.passes_on:
        parser.error(f"{chosen.job.__name__} takes no arguments")
    try:
        chosen.job(*rest)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
