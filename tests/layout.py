"""Holds the tree to the table of layers in docs/architecture.md.

usage: layout.py [ROOT]

A file may include its own layer, the layers in its row, and all that those may include. No folders
may include each other in a circle, within a layer either. Prints each fault, and exits with 1.
"""

import functools
import graphlib
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SOURCE_FOLDERS = ("master", "slice", "probes", "merge", "tools")
UNLAYERED_FOLDERS = ("tests", "benchmarks", "docs", "build")
COMPILED_SUFFIXES = (".c", ".cc", ".S")
SOURCE_SUFFIXES = (*COMPILED_SUFFIXES, ".h", ".H")
INCLUDE_FOLDERS = (".", "tools/include", "tools/pin/include")
MOST_FILES = 24
TABLE_HEADING = "| Layer | Holds | May include |"

LITERAL_OR_COMMENT = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(/\*.*?\*/|//[^\n]*)"""
INCLUDE = r"^[ \t]*(?:#|%:)[ \t]*(?:include_next|include|import)\b[ \t]*(.*?)[ \t]*$"

# Each is the files that it applies to, what they must not contain, and why. It is sought in what
# read_code returns.
GLIB_USERS = "master/|merge/(?!contract/)"
BANS = (
    (
        GLIB_USERS,
        r"\b(UT_array|UT_string|UT_hash_handle|ut(array|string|hash)(_\w+|\.h))\b",
        "use GLib here",
    ),
    (f"(?!{GLIB_USERS})", r"#include <(glib|gio|gobject)\b.*", "lanes and tools do without GLib"),
    (
        "master/schedule/",
        r"#include <(?!(glib|inttypes|math|std\w+|string|utlist|sys/types)\.h>).*"
        r"|\b(clock_gettime|g_get_monotonic_time|g_get_real_time|g_usleep|syscall)(?=\()",
        "the scheduler makes no system call, and reads no clock",
    ),
    ("", r'#include (?![<"]).*', "name the file, so that it can be checked"),
)


def read_layers() -> dict[str, set[str]]:
    """Each layer, with all those that it may include. A row may name only rows below it."""
    table = Path("docs/architecture.md").read_text().split(TABLE_HEADING)[1].split("\n\n")[0]
    layers: dict[str, set[str]] = {}
    for row in reversed(table.splitlines()[2:]):
        cells = [re.findall(r"`([^`]+?)/?`", cell) for cell in row.strip("|").split("|")]
        for name in set(cells[-1]) - set(layers):
            sys.exit(f"docs/architecture.md: {name} is no layer below {cells[0][0]}")
        layers[cells[0][0]] = {cells[0][0]}.union(*(layers[name] for name in cells[-1]))
    return layers


def find_layer(path: Path, layers: dict[str, set[str]]) -> str | None:
    return next((str(folder) for folder in path.parents if str(folder) in layers), None)


def spell_include(path: Path, operand: str) -> str:
    """A file of this tree gets its true path in quotes, and any other gets angle brackets."""
    if not operand.startswith(('"', "<")):
        return f"#include {operand}"
    name = re.split('[">]', operand[1:])[0]
    for folder in ((str(path.parent),) if operand[0] == '"' else ()) + INCLUDE_FOLDERS:
        place = Path(folder, name).resolve()
        if place.is_file() and place.is_relative_to(Path.cwd()):
            return f'#include "{place.relative_to(Path.cwd())}"'
    return f"#include <{name}>"


@functools.cache
def read_code(path: Path) -> str:
    """Its text with no comments or continued lines, and with one spelling for each include."""
    text = path.read_text(errors="replace").replace("\\\n", "")
    text = re.sub(LITERAL_OR_COMMENT, lambda found: " " if found[1] else found[0], text, flags=re.S)
    return re.sub(INCLUDE, lambda found: spell_include(path, found[1]), text, flags=re.M)


def list_includes(path: Path) -> list[Path]:
    """Those that name a file of this tree."""
    return [Path(name) for name in re.findall(r'^#include "(.*)"$', read_code(path), re.M)]


def list_files() -> list[Path]:
    """Those of the source folders, and of any new folder at the top that has code to compile."""
    files: list[Path] = []
    for top in Path().iterdir():
        if top.name not in UNLAYERED_FOLDERS and not top.name.startswith("."):
            found = [path for path in top.glob("**/*") if path.is_file()]
            if top.name in SOURCE_FOLDERS or any(p.suffix in COMPILED_SUFFIXES for p in found):
                files += found
    return sorted(files)


def list_sources(files: list[Path]) -> list[Path]:
    """A file that is included is a source, whatever its suffix."""
    sources = [path for path in files if path.suffix in SOURCE_SUFFIXES]
    others = set(files) - set(sources)
    for path in sources:
        included = others.intersection(list_includes(path))
        others -= included
        sources += sorted(included)
    return sources


def check_layers(sources: list[Path], layers: dict[str, set[str]]) -> Iterator[str]:
    for path in sources:
        layer = find_layer(path, layers)
        if layer is None:
            yield f"{path} is in no layer of docs/architecture.md"
            continue
        for header in list_includes(path):
            if find_layer(header, layers) not in layers[layer]:
                yield f"{path} includes {header}, which is not below {layer}"


def list_needs(
    path: Path, header: Path, layers: dict[str, set[str]]
) -> Iterator[tuple[Path, Path]]:
    """The pairs of folders that an include joins: the files' own, and within a layer also the two
    siblings in which the files lie at any depth."""
    if path.parent != header.parent:
        yield path.parent, header.parent
    if find_layer(path, layers) == find_layer(header, layers):
        for user, used in zip(reversed(path.parents), reversed(header.parents)):
            if user != used:
                yield user, used
                return


def check_circles(sources: list[Path], layers: dict[str, set[str]]) -> Iterator[str]:
    needs: dict[Path, set[Path]] = {}
    witnesses: dict[tuple[Path, Path], str] = {}
    for path in sources:
        for header in list_includes(path):
            for user, used in list_needs(path, header, layers):
                needs.setdefault(user, set()).add(used)
                witnesses[user, used] = f"{path} includes {header}"
    while True:
        try:
            graphlib.TopologicalSorter(needs).prepare()
            return
        except graphlib.CycleError as error:
            steps = list(zip(error.args[1][1:], error.args[1]))
            yield "folders in a circle: " + "; ".join(witnesses[step] for step in steps)
            needs[steps[0][0]].remove(steps[0][1])


def check_bans(sources: list[Path]) -> Iterator[str]:
    for path in sources:
        for scope, pattern, reason in BANS:
            found = re.match(scope, str(path)) and re.search(pattern, read_code(path))
            if found:
                yield f"{path} has {found.group()}: {reason}"


def check_sizes(files: list[Path]) -> Iterator[str]:
    for folder, count in Counter(path.parent for path in files).items():
        if count > MOST_FILES:
            yield f"{folder} has {count} files: give it subfolders"


def read_prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def list_anchors(page: Path) -> list[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def check_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\(([^):]+)\)", read_prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            yield f"{page} links to {link}, which is not there"


def check_docs() -> Iterator[str]:
    tops = "|".join((*SOURCE_FOLDERS, "tests", "benchmarks"))
    for page in (Path("README.md"), *Path("docs").glob("*.md")):
        for name in re.findall(rf"`((?:{tops})/[\w./-]*)`", page.read_text()):
            if not Path(name).exists():
                yield f"{page} names {name}, which is not there"
        yield from check_links(page)


def main() -> None:
    os.chdir(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent)
    files, layers = list_files(), read_layers()
    sources = list_sources(files)
    faults = [
        *check_layers(sources, layers),
        *check_circles(sources, layers),
        *check_bans(sources),
        *check_sizes(files),
        *check_docs(),
    ]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
