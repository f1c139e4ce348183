"""Runs the workloads natively, under superdbi and under its peers, and prints wall-time ratios.

Within a round, each workload runs under every contender in turn, just after its native run, so
that a ratio compares runs that saw the same machine. A run whose output differs from the native
one, or that superdbi calls incomplete, stops the benchmark.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
TIME_LIMIT_S = 3600
GEOMETRY = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
CACHEGRIND = ["valgrind", "-q", "--tool=cachegrind", "--cache-sim=yes", *GEOMETRY]

# For each contender and workload, a ratio from each round.
Ratios = dict[str, dict[str, list[float]]]


@dataclass(frozen=True)
class Contender:
    name: str
    prefix: list[str]


def superdbi_contenders(lanes: int) -> list[Contender]:
    superdbi = [str(BUILD / "bin/superdbi"), "-q", "-spmp", str(lanes), "-t"]
    return [
        Contender("icount", [*superdbi, "icount.so", "--"]),
        Contender("callcount", [*superdbi, str(BUILD / "benchmarks/tools/callcount.so"), "--"]),
        Contender("cachesim", [*superdbi, "cachesim.so", *GEOMETRY, "--"]),
    ]


def dynamorio_contenders() -> list[Contender]:
    home = os.environ.get("DYNAMORIO_HOME")
    if not home:
        return []
    drrun = Path(home, "bin64/drrun")
    client = Path(home, "samples/bin64/libinscount.so")
    for path in (drrun, client):
        if not path.exists():
            sys.exit(f"bench: DYNAMORIO_HOME is set, but {path} does not exist")
    return [Contender("dynamorio", [str(drrun), "-c", str(client), "--"])]


def peer_contenders() -> list[Contender]:
    return [
        *dynamorio_contenders(),
        Contender("valgrind", ["valgrind", "-q", "--tool=none"]),
        Contender("cachegrind", [*CACHEGRIND, "--cachegrind-out-file=/dev/null"]),
        Contender("qemu", ["qemu-x86_64"]),
    ]


def workloads(*words: str) -> list[str]:
    script = str(HERE / "workloads.sh")
    return subprocess.run(
        [script, *words], check=True, stdout=subprocess.PIPE, text=True
    ).stdout.split()


def time_run(command: list[str]) -> tuple[float, bytes]:
    """Returns the wall time and the output."""
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        run = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            timeout=TIME_LIMIT_S,
            check=False,
        )
        seconds = time.monotonic() - start
        if run.returncode != 0:
            errors = run.stderr.decode(errors="replace")
            sys.exit(f"bench: {' '.join(command)} ended with status {run.returncode}:\n{errors}")
        output.seek(0)
        return seconds, output.read()


def measure(contenders: list[Contender], commands: dict[str, list[str]], rounds: int) -> Ratios:
    ratios: Ratios = {each.name: {name: [] for name in commands} for each in contenders}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            native_s, expected = time_run(command)
            print(f"round {number}: {name} takes {native_s:.2f} s natively", file=sys.stderr)
            for contender in contenders:
                seconds, output = time_run(contender.prefix + command)
                # DynamoRIO's sample prints its count among the program's output.
                if output != expected and contender.name != "dynamorio":
                    sys.exit(f"bench: {name} gives other output under {contender.name}")
                ratios[contender.name][name].append(seconds / native_s)
    return ratios


def describe(values: list[float]) -> str:
    digits = 2 if min(values) < 10 else 1
    middle, least, most = statistics.median(values), min(values), max(values)
    spread = f" ({least:.{digits}f}–{most:.{digits}f})" if len(values) > 1 else ""
    return f"{middle:.{digits}f}{spread}"


def print_table(ratios: Ratios, names: list[str]) -> None:
    rows = [["", *ratios]]
    rows += [[name, *(describe(each[name]) for each in ratios.values())] for name in names]
    by_round = (zip(*each.values()) for each in ratios.values())
    rows.append(
        ["geomean", *(describe([statistics.geometric_mean(r) for r in c]) for c in by_round)]
    )
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    print("Wall time ÷ native: median (least–most) of the rounds\n")
    for row in rows:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")


def choose(wanted: str | None, known: list[str]) -> list[str]:
    chosen = wanted.split(",") if wanted else known
    for name in chosen:
        if name not in known:
            sys.exit(f"bench: '{name}' is not one of {', '.join(known)}")
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 101), metavar="N")
    parser.add_argument("--lanes", type=int, default=2, metavar="N")
    parser.add_argument("--only", metavar="CONTENDER,...")
    parser.add_argument("--workloads", metavar="NAME,...")
    options = parser.parse_args()

    known = superdbi_contenders(options.lanes) + peer_contenders()
    chosen = choose(options.only, [each.name for each in known])
    contenders = [each for each in known if each.name in chosen]
    for contender in contenders:
        if shutil.which(contender.prefix[0]) is None:
            sys.exit(f"bench: {contender.prefix[0]} is not installed; run `make setup all`")
    names = choose(options.workloads, workloads("list"))
    with tempfile.TemporaryDirectory() as inputs:
        workloads("prepare", inputs)
        commands = {name: workloads("cmd", name, inputs) for name in names}
        print_table(measure(contenders, commands, options.rounds), names)


if __name__ == "__main__":
    main()
