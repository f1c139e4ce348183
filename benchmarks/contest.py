"""The workloads natively, under superdbi and under its peers.

Within a round, each workload runs natively and then under every contender in turn, so that all see
much the same machine. Slow contenders take part in the first round only.
"""

import os
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from runs import BUILD, Run, describe, print_table, read_stats, require_same_output, run, superdbi

GEOMETRY = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
CACHEGRIND = ["valgrind", "-q", "--tool=cachegrind", "--cache-sim=yes", *GEOMETRY]
CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--cache-sim=yes", *GEOMETRY]
BLOCKCOUNT = str(BUILD / "benchmarks/tools/blockcount.so")
STATS = "{stats}"
LATE = "{late}"
LATE_SHARE = 0.98
BASELINE = "-baseline"
BASELINE_TOOLS = ("icount", "cachesim", "bbv")
# The slower and the faster of the pairs that goals are set for.
COMPARED = [
    ("dynamorio", "icount"),
    ("dynamorio-blocks", "icount"),
    ("dynamorio", "direct"),
    ("dynamorio-blocks", "direct"),
    ("cachegrind", "cachesim"),
    ("cachegrind", "cachesim" + BASELINE),
    ("callgrind", "cachesim-calls"),
    ("cachesim-calls", "cachesim"),
    ("cachesim-data", "cachesim"),
    ("cachesim-branches", "cachesim"),
    ("exp-bbv", "bbv"),
    ("skip", "icount"),
]


@dataclass(frozen=True)
class Contender:
    name: str
    # STATS stands for the file that superdbi describes the run in, and LATE for a position near
    # the workload's end.
    prefix: list[str]
    is_slow: bool = False
    needs: tuple[str, ...] = ()  # files besides its program


@dataclass(frozen=True)
class Entry:
    run: Run
    stats: Path


@dataclass
class Contest:
    workloads: list[str]
    natives: dict[str, list[Run]] = field(default_factory=lambda: defaultdict(list))
    # By contender and workload, one for each round.
    entries: dict[str, dict[str, list[Entry]]] = field(default_factory=dict)

    def native_s(self, workload: str) -> float:
        return statistics.median(each.wall_s for each in self.natives[workload])

    def ratios(self, contender: str, seconds: Callable[[Entry], float]) -> list[list[float]]:
        """To the native time: for each workload, of each round."""
        return [
            [seconds(entry) / self.native_s(workload) for entry in entries]
            for workload, entries in self.entries[contender].items()
        ]

    def wall_ratios(self, contender: str) -> list[list[float]]:
        return self.ratios(contender, lambda entry: entry.run.wall_s)

    def cpu_ratios(self, contender: str, key: str) -> list[list[float]]:
        return self.ratios(contender, lambda entry: float(read_stats(entry.stats)[key]))

    def master_ratio(self) -> float | None:
        """The geometric mean of the master's CPU time under icount, if that has run."""
        if "icount" not in self.entries:
            return None
        ratios = self.cpu_ratios("icount", "master_cpu_s")
        return statistics.geometric_mean(statistics.median(each) for each in ratios)


def superdbi_contenders(lanes: int, build: Path = BUILD) -> list[Contender]:
    def with_tool(count: int, *words: str) -> list[str]:
        return superdbi(count, "-stats", STATS, "-t", *words, build=build)

    return [
        Contender("icount", with_tool(lanes, "icount.so")),
        Contender(
            "direct", superdbi(lanes, "-direct", "-stats", STATS, "-t", "icount.so", build=build)
        ),
        Contender("callcount", with_tool(lanes, str(BUILD / "benchmarks/tools/callcount.so"))),
        Contender("pin", with_tool(lanes, BLOCKCOUNT)),
        Contender("superpin", with_tool(lanes, BLOCKCOUNT, "-slices")),
        Contender("cachesim", with_tool(lanes, "cachesim.so", *GEOMETRY)),
        Contender("cachesim-calls", with_tool(lanes, "cachesim.so", *GEOMETRY, "-calls")),
        Contender("cachesim-data", with_tool(lanes, "cachesim.so", *GEOMETRY, "-data")),
        Contender("cachesim-branches", with_tool(lanes, "cachesim.so", *GEOMETRY, "-branch-sim")),
        Contender("bbv", with_tool(lanes, "bbv.so", "-o", "/dev/null")),
        Contender(
            "skip", superdbi(lanes, "-skip", LATE, "-length", "10M", "-t", "cachesim.so", *GEOMETRY)
        ),
        Contender("icount-1", with_tool(1, "icount.so"), is_slow=True),
        Contender("cachesim-1", with_tool(1, "cachesim.so", *GEOMETRY), is_slow=True),
    ]


def baseline_contenders(lanes: int) -> list[Contender]:
    """The bundled tools of another build, such as the last release's."""
    folder = os.environ.get("SUPERDBI_BASELINE")
    if not folder:
        return []
    build = Path(folder).resolve()
    if not (build / "bin/superdbi").exists():
        sys.exit(
            f"bench: SUPERDBI_BASELINE must name a build folder, but {build} has no bin/superdbi"
        )
    return [
        Contender(each.name + BASELINE, each.prefix)
        for each in superdbi_contenders(lanes, build)
        if each.name in BASELINE_TOOLS
    ]


def find_drrun() -> str | None:
    home = os.environ.get("DYNAMORIO_HOME")
    return str(Path(home, "bin64/drrun")) if home else None


def dynamorio_contenders() -> list[Contender]:
    drrun = find_drrun()
    if drrun is None:
        return []
    sample = Path(os.environ["DYNAMORIO_HOME"], "samples/bin64/libinscount.so")
    client = os.environ.get("DYNAMORIO_CLIENT", str(sample))
    starts = {"dynamorio": [drrun], "dynamorio-blocks": [drrun, "-disable_traces"]}
    return [
        Contender(name, [*start, "-c", client, "--"], is_slow=True, needs=(client,))
        for name, start in starts.items()
    ]


def require_installed(contenders: list[Contender]) -> None:
    for contender in (each for each in contenders if each.prefix):
        program = contender.prefix[0]
        if "/" not in program and shutil.which(program) is None:
            sys.exit(f"bench: {program} is not installed; run `make setup bench`")
        for path in (program, *contender.needs):
            if "/" in path and not Path(path).exists():
                sys.exit(f"bench: {contender.name} needs {path}, which does not exist")


def all_contenders(lanes: int) -> list[Contender]:
    return [
        *superdbi_contenders(lanes),
        *baseline_contenders(lanes),
        *dynamorio_contenders(),
        Contender("valgrind", ["valgrind", "-q", "--tool=none"], is_slow=True),
        Contender("cachegrind", [*CACHEGRIND, "--cachegrind-out-file=/dev/null"], is_slow=True),
        Contender("callgrind", [*CALLGRIND, "--callgrind-out-file=/dev/null"], is_slow=True),
        Contender(
            "exp-bbv",
            [
                "valgrind",
                "-q",
                "--tool=exp-bbv",
                "--bb-out-file=/dev/null",
                "--pc-out-file=/dev/null",
            ],
            is_slow=True,
        ),
        Contender("qemu", ["qemu-x86_64"], is_slow=True),
    ]


def count_instructions(command: list[str], scratch: Path) -> int:
    report = scratch / "count.json"
    run(superdbi(2, "-t", "icount.so", "-json", str(report)) + command)
    return int(read_stats(report)["instructions"])


def hold(
    contenders: list[Contender], commands: dict[str, list[str]], rounds: int, scratch: Path
) -> Contest:
    require_installed(contenders)
    contest = Contest(list(commands))
    for contender in contenders:
        contest.entries[contender.name] = {workload: [] for workload in commands}
    skips = any(LATE in contender.prefix for contender in contenders)
    counts = {
        name: count_instructions(each, scratch) if skips else 0 for name, each in commands.items()
    }
    for number in range(rounds):
        for workload, command in commands.items():
            native = run(command)
            contest.natives[workload].append(native)
            print(f"round {number + 1}: {workload} takes {native.wall_s:.2f} s", file=sys.stderr)
            for contender in (each for each in contenders if number == 0 or not each.is_slow):
                stats = scratch / f"{contender.name}-{workload}-{number}.json"
                values = {STATS: str(stats), LATE: str(int(LATE_SHARE * counts[workload]))}
                prefix = [values.get(word, word) for word in contender.prefix]
                measured = run(prefix + command)
                # DynamoRIO's sample prints its count among the program's output.
                if not contender.name.startswith("dynamorio"):
                    require_same_output(measured, native, f"{workload} under {contender.name}")
                contest.entries[contender.name][workload].append(Entry(measured, stats))
    return contest


def print_columns(title: str, contest: Contest, columns: dict[str, list[list[float]]]) -> None:
    rows = [["", *columns]]
    for index, workload in enumerate(contest.workloads):
        rows.append([workload, *(describe(column[index]) for column in columns.values())])
    means = ([statistics.geometric_mean(each) for each in zip(*c)] for c in columns.values())
    print_table(title, [*rows, ["geomean", *map(describe, means)]])


def report_baseline(contest: Contest) -> None:
    """Each run is held against the baseline's of the same round."""
    measures: dict[str, Callable[[str], list[list[float]]]] = {
        "wall": contest.wall_ratios,
        "lanes' CPU": lambda name: contest.cpu_ratios(name, "lanes_cpu_s"),
    }
    columns = {
        f"{name}: {what}": [
            [ours / theirs for ours, theirs in zip(*rounds)]
            for rounds in zip(measure(name), measure(name + BASELINE))
        ]
        for name in BASELINE_TOOLS
        if {name, name + BASELINE} <= contest.entries.keys()
        for what, measure in measures.items()
    }
    if columns:
        print_columns("This build's time ÷ the baseline's", contest, columns)


def report(contest: Contest) -> None:
    walls = {name: contest.wall_ratios(name) for name in contest.entries}
    walls["native"] = [
        [each.wall_s / contest.native_s(workload) for each in natives]
        for workload, natives in contest.natives.items()
    ]
    print_columns("Wall time ÷ native: median (least–most) of the rounds", contest, walls)
    pairs = {
        f"{slower} ÷ {faster}": [
            [statistics.median(a) / statistics.median(b)]
            for a, b in zip(walls[slower], walls[faster])
        ]
        for slower, faster in COMPARED
        if {slower, faster} <= walls.keys()
    }
    if pairs:
        print_columns("Ratios of the median wall times", contest, pairs)
    shares = {
        f"{name}: {part}": contest.cpu_ratios(name, f"{part}_cpu_s")
        for name in ("icount", "cachesim")
        for part in ("master", "lanes")
        if name in contest.entries
    }
    if shares:
        print_columns("CPU time ÷ native", contest, shares)
    report_baseline(contest)
