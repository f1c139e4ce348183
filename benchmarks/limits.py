"""The workloads and the everyday programs under a cluster's limits: whole, and how much slower."""

import os
import statistics
import sys


from runs import print_table, require_same_output, run, superdbi

OVERCOMMIT = "/proc/sys/vm/overcommit_memory"
SMALL_SEGMENTS = "for each in max all; do echo 4096 >/proc/sys/kernel/shm$each; done"
# It holds for the whole machine, so it is set only on request, and for one command at a time.
STRICTLY = f"""was=$(cat {OVERCOMMIT}); trap 'echo $was >{OVERCOMMIT}' EXIT; trap exit INT TERM HUP
echo 2 >{OVERCOMMIT}; "$@\""""
# In a user namespace, root could no longer read all files.
UNSHARE = ["unshare", "-i" if os.geteuid() == 0 else "-Uri"]
TOOLS = ["icount", "cachesim"]
LEAST_S = 1.0
MOST_REPEATS = 9

FREE = "no limit"
LIMITS = {
    FREE: ["sh", "-ec", '"$@"', "sh"],
    "ulimit -v 8 GB": ["prlimit", "--as=8000000000"],
    "small shmmax": [*UNSHARE, "sh", "-ec", SMALL_SEGMENTS + '; exec "$@"', "sh"],
}


def compare(limits: dict[str, list[str]], words: list[str], command: list[str]) -> dict[str, float]:
    """The limits take turns, so that a change in the machine's speed meets them all."""
    native = run(command)
    times: dict[str, list[float]] = {name: [] for name in limits}
    while len(times[FREE]) < MOST_REPEATS and sum(times[FREE]) < LEAST_S:
        for name, prefix in limits.items():
            measured = run([*prefix, *words, *command])
            require_same_output(measured, native, f"{command[0]} under {name}")
            times[name].append(measured.wall_s)
    return {
        name: statistics.median(each) / statistics.median(times[FREE])
        for name, each in times.items()
    }


def report(commands: dict[str, list[str]], lanes: int, rounds: int, is_strict: bool) -> None:
    limits = LIMITS | ({"strict overcommit": ["sh", "-ec", STRICTLY, "sh"]} if is_strict else {})
    columns = [(tool, limit) for tool in TOOLS for limit in limits if limit != FREE]
    ratios: dict[str, list[float]] = {}
    for name, command in commands.items():
        measured = {
            tool: [compare(limits, superdbi(lanes, "-t", tool), command) for _ in range(rounds)]
            for tool in TOOLS
        }
        ratios[name] = [
            statistics.median(each[limit] for each in measured[tool]) for tool, limit in columns
        ]
        print(f"limits: {name}", *(f"{each:.2f}" for each in ratios[name]), file=sys.stderr)
    ratios["geomean"] = [statistics.geometric_mean(column) for column in zip(*ratios.values())]
    rows = [[name, *(f"{ratio:.2f}" for ratio in row)] for name, row in ratios.items()]
    heading = ["", *(f"{tool}, {limit}" for tool, limit in columns)]
    print_table("Wall time ÷ that with no limit; the goal is at most 1.1", [heading, *rows])
