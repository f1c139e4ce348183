"""Measures superdbi's speed. docs/performance.md says what the tables mean."""

import argparse
import sys
import tempfile
from pathlib import Path

import batches
import breakdown
import contest
import everyday
import growth
import limits
import memory
import overheads
import probes
import recordings
import regions
import scaling
import threads
from runs import workloads

USUAL_PARTS = [
    "workloads",
    "everyday",
    "threads",
    "overheads",
    "probes",
    "regions",
    "recordings",
    "batches",
    "memory",
    "limits",
]


def choose(wanted: str | None, known: list[str]) -> list[str]:
    chosen = wanted.split(",") if wanted else known
    for name in chosen:
        if name not in known:
            sys.exit(f"bench: '{name}' is not one of {', '.join(known)}")
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default=",".join(USUAL_PARTS), help="of these, and growth")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 101), metavar="N")
    parser.add_argument("--lanes", type=int, default=2, choices=range(1, 1025), metavar="N")
    parser.add_argument("--only", metavar="CONTENDER,...")
    parser.add_argument("--workloads", metavar="NAME,...")
    parser.add_argument("--programs", metavar="NAME,...", help="of the part everyday")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the projections as SVG")
    parser.add_argument("--stats", type=Path, metavar="DIR", help="keep the runs' -stats there")
    parser.add_argument("--overcommit", action="store_true", help="let `limits` set it, as root")
    options = parser.parse_args()
    if options.stats:
        options.stats.mkdir(parents=True, exist_ok=True)

    parts = choose(options.parts, [*USUAL_PARTS, "growth"])
    known = contest.all_contenders(options.lanes) if "workloads" in parts else []
    peers = everyday.all_contenders(options.lanes)
    chosen = choose(options.only, list(dict.fromkeys(each.name for each in known + peers)))
    programs = choose(options.programs, everyday.NAMES)
    names = choose(options.workloads, workloads("list"))
    with tempfile.TemporaryDirectory() as scratch:
        if not {"everyday", "threads", "overheads"}.issuperset(parts):
            workloads("prepare", scratch)
        master_ratio = None
        commands = {name: workloads("cmd", name, scratch) for name in names}
        if "workloads" in parts:
            wanted = {*chosen, *(name + contest.BASELINE for name in chosen)}
            contenders = [each for each in known if each.name in wanted]
            results = contest.hold(
                contenders, commands, options.rounds, options.stats or Path(scratch)
            )
            contest.report(results)
            breakdown.report(results)
            scaling.report(results, options.lanes, options.chart)
            master_ratio = results.master_ratio()
        if "everyday" in parts:
            peers = [each for each in peers if each.name in [*chosen, "native"]]
            contest.require_installed(peers)
            times = everyday.measure(peers, programs, options.rounds, Path(scratch))
            everyday.report(times, peers, master_ratio)
        if "threads" in parts:
            threads.report(options.lanes, options.rounds, Path(scratch))
        if "overheads" in parts:
            overheads.report(options.lanes, options.rounds, Path(scratch))
        if "probes" in parts:
            probes.report(commands, options.rounds, Path(scratch))
        if "regions" in parts:
            regions.report(commands, options.lanes, Path(scratch))
        if "recordings" in parts:
            recordings.report(commands, options.rounds, options.lanes, Path(scratch))
        if "batches" in parts:
            batches.report(commands, options.lanes, Path(scratch))
        if "memory" in parts:
            memory.report(commands, options.lanes)
        if "limits" in parts:
            others = everyday.choose_commands(programs, Path(scratch))
            limits.report(commands | others, options.lanes, options.rounds, options.overcommit)
        if "growth" in parts:
            growth.report(options.lanes, Path(scratch))


if __name__ == "__main__":
    main()
