"""Tests layout.py on a small tree, which is clean until a test adds one fault."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CLEAN_TREE = {
    "docs/architecture.md": """
| Layer | Holds | May include |
|---|---|---|
| `master/cli/` | | `master/schedule/`, `master/os/` |
| `master/schedule/` | | `slice/contract/` |
| `master/os/` | | `slice/contract/` |
| `slice/jit/` | | `slice/contract/` |
| `slice/contract/` | | |

""",
    "README.md": "See `master/cli/main.c`.",
    "master/cli/main.c": '#include "master/cli/a/a.h"\n#include "slice/contract/job.h"',
    "master/cli/main.h": "#include <glib.h>\n#include <unistd.h>",
    "master/cli/a/a.h": '#include "master/cli/b/b.h"',
    "master/cli/b/b.h": '#include "master/cli/c/c.h"',
    "master/cli/c/c.h": '#include "master/schedule/step.h"',
    "master/schedule/step.h": '#include <stdint.h>\n/*\n#include "master/cli/main.h"\n*/',
    "master/os/host.h": "#include <unistd.h>",
    "slice/jit/jit.h": '#include "../contract/job.h"\n#include <utarray.h>\nUT_array *blocks;',
    "slice/contract/job.h": "",
    "tests/rig.h": '#include "master/cli/main.h"',
    "build/include/copy.h": "",
}
LOW = "master/os/host.c"
HIGH = "master/cli/main.h"


class LayoutTest(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.write(CLEAN_TREE)

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text + "\n")

    def check(self) -> subprocess.CompletedProcess[str]:
        command = (sys.executable, "-B", Path(__file__).with_name("layout.py"), self.root)
        return subprocess.run(command, capture_output=True, text=True)

    def assert_fault(self, files: dict[str, str], *phrases: str) -> None:
        """With these files written, one line of the complaint has all the phrases."""
        self.write(files)
        result = self.check()
        self.assertEqual(result.returncode, 1, files)
        lines = result.stderr.splitlines()
        self.assertTrue(any(all(p in line for p in phrases) for line in lines), (files, lines))

    def test_clean_tree_passes(self) -> None:
        result = self.check()
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))

    def test_include_of_a_higher_layer_however_it_is_spelt(self) -> None:
        (self.root / "master/os/alias.h").symlink_to("../cli/main.h")
        for text in (
            f'#include "{HIGH}"',
            f"#include <{HIGH}>",
            '#include "../cli/main.h"',
            '#include "master/os/../cli/main.h"',
            f'#include "{self.root}/{HIGH}"',
            f'#include "../{self.root.name}/{HIGH}"',
            '#include "alias.h"',
            f'  #  include"{HIGH}" // why',
            f'/* why */ #include /* not */ "{HIGH}"',
            f'#include \\\n    "{HIGH}"',
            f'#include_next "{HIGH}"',
            f'char *glob = "/*";\n#include "{HIGH}"\n/* */',
        ):
            self.assert_fault({LOW: text}, f"{LOW} includes {HIGH}, which is not below master/os")

    def test_include_of_a_layer_beside(self) -> None:
        self.assert_fault({LOW: '#include "slice/jit/jit.h"'}, LOW, "slice/jit/jit.h", "not below")

    def test_include_from_outside_the_layers(self) -> None:
        self.assert_fault({LOW: '#include "tests/rig.h"'}, LOW, "tests/rig.h", "not below")

    def test_include_through_a_file_of_another_suffix(self) -> None:
        files = {LOW: '#include "rows.inc"', "master/os/rows.inc": f'#include "{HIGH}"'}
        self.assert_fault(files, f"master/os/rows.inc includes {HIGH}")

    def test_include_through_a_macro(self) -> None:
        self.assert_fault({LOW: f'#define UP "{HIGH}"\n#include UP'}, f"{LOW} has #include UP")

    def test_two_subfolders_in_a_circle(self) -> None:
        self.assert_fault(
            {"master/cli/b/b.c": '#include "master/cli/a/a.h"'},
            "circle",
            "master/cli/a/a.h includes master/cli/b/b.h",
            "master/cli/b/b.c includes master/cli/a/a.h",
        )

    def test_three_subfolders_in_a_circle(self) -> None:
        self.assert_fault(
            {"master/cli/c/c.c": '#include "../a/a.h"'},
            "circle",
            "master/cli/a/a.h includes master/cli/b/b.h",
            "master/cli/b/b.h includes master/cli/c/c.h",
            "master/cli/c/c.c includes master/cli/a/a.h",
        )

    def test_parent_and_child_in_a_circle(self) -> None:
        files = {"master/cli/a/a.c": f'#include "{HIGH}"'}
        self.assert_fault(files, "circle", "master/cli/main.c", "master/cli/a/a.c")

    def test_circle_that_a_deeper_folder_would_hide(self) -> None:
        files = {"master/cli/b/deep/d.c": '#include "master/cli/a/a.h"'}
        self.assert_fault(files, "circle", "master/cli/b/deep/d.c", "master/cli/b/b.h")

    def test_file_in_no_layer(self) -> None:
        for name in ("master/stray.c", "master/new/new.h", "slice/new/entry.S", "direct/run.c"):
            self.assert_fault({name: ""}, f"{name} is in no layer")

    def test_row_that_names_a_row_above(self) -> None:
        table = CLEAN_TREE["docs/architecture.md"].replace("| | |", "| | `master/cli/` |")
        self.assert_fault({"docs/architecture.md": table}, "master/cli is no layer below")

    def test_utarray_in_the_tracer(self) -> None:
        for text in ("UT_array *list;", "utarray_free(list);", "#include <uthash.h>"):
            self.assert_fault({LOW: text}, LOW, "use GLib")

    def test_glib_in_a_lane(self) -> None:
        for name in ("<glib.h>", '"glib.h"', "<glib/gstdio.h>", "<glib-2.0/glib.h>"):
            self.assert_fault({"slice/jit/jit.c": f"#include {name}"}, "jit.c", "without GLib")

    def test_system_call_in_the_scheduler(self) -> None:
        name = "master/schedule/step.c"
        for text in ("#include <unistd.h>", '# include "unistd.h"', "g_get_monotonic_time();"):
            self.assert_fault({name: text}, name, "no system call")

    def test_crowded_folder(self) -> None:
        self.write({f"master/os/{number}.c": "" for number in range(23)})
        self.assertEqual(self.check().returncode, 0)
        self.assert_fault({LOW: ""}, "master/os has 25 files")

    def test_page_that_names_a_missing_file(self) -> None:
        self.assert_fault({"docs/page.md": "`slice/gone.c`"}, "docs/page.md names slice/gone.c")

    def test_links(self) -> None:
        page = "## The `-o` file\n```\n# code\n[a](b)\n```\n[c](https://d) [e](#the--o-file)"
        self.write({"docs/page.md": page, "README.md": "[a](docs/page.md#the--o-file)"})
        self.assertEqual(self.check().returncode, 0)
        for link in ("docs/gone.md", "docs/page.md#code", "#gone"):
            self.assert_fault({"README.md": f"[a]({link})"}, f"README.md links to {link},")


if __name__ == "__main__":
    unittest.main()
