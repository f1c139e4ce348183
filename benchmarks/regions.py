"""How near the regions of `superdbi simpoint` come to the whole run, and what they save."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runs import BUILD, print_table, read_stats, run, superdbi

INTERVAL = "10M"
SHORT_WARMUP = "30M"
# The constructors of libraries need not repeat: libnuma's reads how much memory is free.
STEADY = ("-repeatable", "-start", "__libc_start_main")
LEVELS = ("I1", "D1", "LL")


@dataclass(frozen=True)
class Simulation:
    figures: dict[str, Any]
    cpu_s: float

    def describe_error(self, level: str, whole: "Simulation") -> str:
        return f"{self.figures[f'{level}_weighted_mpki'] / whole.figures[f'{level}_mpki'] - 1:+.0%}"

    def describe_cold_share(self) -> str:
        misses = sum(self.figures[event] for event in ("ILmr", "DLmr", "DLmw"))
        return f"{self.figures['LL_cold_misses'] / max(misses, 1):.0%}"


def choose_regions(vectors: Path, uses_reuse: bool) -> str:
    """Without its lines on reuse, the map is that of a plain bbv."""
    lines = Path(f"{vectors}.map").read_bytes().splitlines(keepends=True)
    block_map, regions = (vectors.with_name(f"{name}-{uses_reuse}") for name in ("map", "regions"))
    block_map.write_bytes(
        b"".join(line for line in lines if uses_reuse or not line.startswith(b"# reuse "))
    )
    words = ["simpoint", str(vectors), "-map", str(block_map), "-o", str(regions)]
    run([str(BUILD / "bin/superdbi"), *words])
    return str(regions)


def compare(command: list[str], lanes: int, scratch: Path) -> tuple[list[str], list[str]]:
    vectors, report = scratch / "app.bb", scratch / "mpki.json"

    def simulate(*windows: str) -> Simulation:
        tool = ("-t", "cachesim.so", "-json", str(report))
        cpu_s = run(superdbi(lanes, *STEADY, *windows, *tool) + command).cpu_s
        return Simulation(read_stats(report), cpu_s)

    profile = ("-t", "bbv.so", "-reuse", "-interval", INTERVAL, "-o", str(vectors))
    profile_s = run(superdbi(lanes, *STEADY, *profile) + command).cpu_s
    regions = choose_regions(vectors, uses_reuse=True)
    whole, chosen = simulate(), simulate("-regions", regions)
    short = simulate("-regions", regions, "-warmup", SHORT_WARMUP)
    by_code = simulate("-regions", choose_regions(vectors, uses_reuse=False))
    rates = [
        str(len(chosen.figures["regions"])),
        f"{chosen.figures['Ir'] / whole.figures['Ir']:.1%}",
        *(
            f"{chosen.figures[f'{level}_weighted_mpki']:.3f} / {whole.figures[f'{level}_mpki']:.3f}"
            for level in LEVELS
        ),
    ]
    choices = [
        *(each.describe_error("LL", whole) for each in (chosen, short, by_code)),
        *(each.describe_cold_share() for each in (chosen, short)),
        *(f"{cpu_s / whole.cpu_s:.2f}" for cpu_s in (chosen.cpu_s, short.cpu_s, profile_s)),
    ]
    return rates, choices


def report(commands: dict[str, list[str]], lanes: int, scratch: Path) -> None:
    rows = {name: compare(command, lanes, scratch) for name, command in commands.items()}
    print_table(
        "Misses in 1,000 instructions: estimated from the regions / of the whole run",
        [
            ["", "Regions", "Share of the run", *LEVELS],
            *([name, *rates] for name, (rates, _) in rows.items()),
        ],
    )
    short = f"-warmup {SHORT_WARMUP}"
    heading = ["LL's error", short, "no -reuse", "Cold misses", short, "Time", short, "bbv -reuse"]
    print_table(
        "What the warm-up and -reuse do; CPU time is over that of cachesim on the whole run",
        [["", *heading], *([name, *choices] for name, (_, choices) in rows.items())],
    )
