"""Builds a copy of the package in target/mutation that holds every mutant."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from schemata import MARK, SWITCH, Mutant, open_macros, weave

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "target" / "mutation"
AREAS = [
    "agents/**",
    "group/**",
    "network/ppo/**",
    "learner/ppo/**",
    "policies.rs",
    "ucb_cache.rs",
    "schedules.rs",
    "bandits/rules/**",
    "planning/**",
]
# Enough optimisation for the tests to be quick, and little enough for the build to be.
PROFILE = "\n[profile.release.package.tdzero-core]\nopt-level = 1\n"


def cargo(*arguments: str) -> subprocess.CompletedProcess[str]:
    variables = os.environ | {"PYO3_PYTHON": sys.executable, "PYO3_BUILD_EXTENSION_MODULE": "1"}
    command = ["cargo", *arguments]
    return subprocess.run(command, cwd=COPY, env=variables, stdout=subprocess.PIPE, text=True)


def copy_sources() -> None:
    for folder in ("rust", "python"):
        shutil.rmtree(COPY / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, COPY / folder)
    shutil.copy(ROOT / "Cargo.lock", COPY)
    (COPY / "Cargo.toml").write_text((ROOT / "Cargo.toml").read_text() + PROFILE)


def list_mutants(areas: list[str]) -> dict[str, list[Mutant]]:
    """What cargo-mutants would try, by file."""
    for path in COPY.glob("rust/core/src/**/*.rs"):
        path.write_text(open_macros(path.read_text()))
    listing = cargo("mutants", "--list", "--json", *(f"--file=rust/core/src/{a}" for a in areas))
    listing.check_returncode()
    files: dict[str, list[Mutant]] = {}
    for number, entry in enumerate(json.loads(listing.stdout)):
        lines, at = (ROOT / entry["file"]).read_text().splitlines(True), entry["span"]["start"]
        before = "".join(lines[: at["line"] - 1]) + lines[at["line"] - 1][: at["column"] - 1]
        name = entry["name"].removeprefix("rust/core/src/")
        mutant = Mutant(number, name, entry["genre"], len(before.encode()), entry["replacement"])
        files.setdefault(entry["file"], []).append(mutant)
    return files


def rejected() -> set[int]:
    """Builds the extension, or returns the mutants on whose lines the compiler finds an error."""
    build = cargo("build", "--quiet", "--release", "-p", "tdzero-bindings", "--message-format=json")
    messages = (json.loads(line).get("message") for line in build.stdout.splitlines())
    errors = [message for message in messages if message and message["level"] == "error"]
    lines = (line for e in errors for s in e["spans"] if s["is_primary"] for line in s["text"][:1])
    numbers = {int(mark[1]) for line in lines if (mark := MARK.search(line["text"]))}
    if build.returncode and not numbers:
        sys.exit("".join(error["rendered"] for error in errors))
    return numbers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help="globs within rust/core/src")
    areas = parser.parse_args().areas
    copy_sources()
    files = list_mutants(areas)
    copy_sources()
    library = COPY / "rust/core/src/lib.rs"
    library.write_text(f"#![allow(warnings)]\n{library.read_text()}{SWITCH}")
    unviable: set[int] = set()
    while True:
        for file, mutants in files.items():
            for mutant in mutants:
                mutant.site = None
            viable = [mutant for mutant in mutants if mutant.number not in unviable]
            (COPY / file).write_text(weave((ROOT / file).read_text(), viable))
        if not (more := rejected()):
            break
        unviable |= more
        print(f"{len(unviable)} mutants do not compile", flush=True)
    (built,) = (p for p in COPY.glob("target/release/lib_core.*") if p.suffix != ".d")
    shutil.copy(built, COPY / "python/tdzero/_core.abi3.so")
    everything = [asdict(mutant) for mutants in files.values() for mutant in mutants]
    (COPY / "mutants.json").write_text(json.dumps(everything))
    (COPY / "progress.json").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
