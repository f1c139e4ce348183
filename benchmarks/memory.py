"""The memory that all processes of a run hold together, and what a tight -spmem leaves of it."""

import re
import threading
from pathlib import Path

from runs import print_table, run, superdbi

TIGHT_BOUND = "64M"
SAMPLING_S = 0.05


def descendants_kb(process: Path, field: str) -> int:
    total = 0
    try:
        for children in process.glob("task/*/children"):
            for child in (Path("/proc", pid) for pid in children.read_text().split()):
                total += descendants_kb(child, field) + size_kb(child, field)
    except (FileNotFoundError, ProcessLookupError):
        pass
    return total


def size_kb(process: Path, field: str) -> int:
    try:
        sizes = (process / "smaps_rollup").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    found = re.search(rf"^{field}: *(\d+)", sizes, re.MULTILINE)
    return int(found[1]) if found else 0


def run_sampled(
    command: list[str], period_s: float, field: str = "Pss"
) -> tuple[float, list[float]]:
    """Returns the wall time, and the sum of that field of smaps in MB at each sample."""
    samples, has_ended = [0.0], threading.Event()

    def sample() -> None:
        while not has_ended.wait(period_s):
            samples.append(descendants_kb(Path("/proc/self"), field) / 1024)

    threading.Thread(target=sample, daemon=True).start()
    wall_s = run(command).wall_s
    has_ended.set()
    return wall_s, samples


def report(commands: dict[str, list[str]], lanes: int) -> None:
    rows = [["", *commands]]
    usual = superdbi(lanes, "-t", "icount.so")
    bounded = superdbi(lanes, "-spmem", TIGHT_BOUND, "-t", "icount.so")
    direct = superdbi(lanes, "-direct", "-t", "icount.so")
    kinds: list[tuple[str, list[str], str]] = [
        ("native", [], "Pss"),
        ("by default", usual, "Pss"),
        ("by default", usual, "Rss"),
        ("-direct", direct, "Pss"),
        (f"-spmem {TIGHT_BOUND}", bounded, "Pss"),
    ]
    for name, prefix, field in kinds:
        runs = [run_sampled(prefix + command, SAMPLING_S, field) for command in commands.values()]
        rows.append([f"{name}, {field.upper()} in MB", *(f"{max(mb):.0f}" for _, mb in runs)])
    ratios = (run(bounded + each).wall_s / run(direct + each).wall_s for each in commands.values())
    rows.append([f"time of -spmem {TIGHT_BOUND} ÷ -direct", *(f"{ratio:.2f}" for ratio in ratios)])
    print_table("The peak of the sum over all processes, with icount", rows)
