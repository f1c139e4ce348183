"""The memory that all processes of a run hold together, and what a tight -spmem leaves of it."""

import re
import threading
from pathlib import Path

from runs import print_table, run, superdbi

TIGHT_BOUND = "64M"
SAMPLING_S = 0.05


def descendants_pss_kb(process: Path) -> int:
    total = 0
    try:
        for children in process.glob("task/*/children"):
            for pid in children.read_text().split():
                total += descendants_pss_kb(Path("/proc", pid)) + pss_kb(Path("/proc", pid))
    except (FileNotFoundError, ProcessLookupError):
        pass
    return total


def pss_kb(process: Path) -> int:
    try:
        found = re.search(r"^Pss: *(\d+)", (process / "smaps_rollup").read_text(), re.MULTILINE)
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) if found else 0


def run_sampled(command: list[str], period_s: float) -> tuple[float, list[float]]:
    """Returns the wall time, and the summed PSS in MB at each sample."""
    samples, has_ended = [0.0], threading.Event()

    def sample() -> None:
        while not has_ended.wait(period_s):
            samples.append(descendants_pss_kb(Path("/proc/self")) / 1024)

    threading.Thread(target=sample, daemon=True).start()
    wall_s = run(command).wall_s
    has_ended.set()
    return wall_s, samples


def report(commands: dict[str, list[str]], lanes: int) -> None:
    rows = [["", *commands]]
    bounded = superdbi(lanes, "-spmem", TIGHT_BOUND, "-t", "icount.so")
    prefixes: dict[str, list[str]] = {"native": [], "superdbi": bounded}
    for name, prefix in prefixes.items():
        runs = [run_sampled(prefix + command, SAMPLING_S) for command in commands.values()]
        rows.append([f"{name}, MB", *(f"{max(samples):.0f}" for _, samples in runs)])
        rows.append([f"{name}, seconds", *(f"{wall_s:.1f}" for wall_s, _ in runs)])
    print_table(f"Peak PSS and wall time, with icount and -spmem {TIGHT_BOUND}", rows)
