"""Uses the page of -report in a real browser, at a laptop's widths.

usage: test_page.py SUPERDBI [unittest's arguments]
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
import zlib
from pathlib import Path
from typing import Any

from browser import Browser

SUPERDBI = Path(sys.argv[1]).resolve()
TEMPLATES = Path(__file__).resolve().with_name("templates.cc")
MARKUP = "</script><img src=x onerror=alert(1)>"
SWEEP = ["-LL", "8M,16,64", "-LL", "256K,16,64", "-policy", "lru", "-policy", "fifo"]

# Whatever is wider than its box, and texts that lie outside their drawing.
MISFITS = """[
    ...[...document.querySelectorAll("html, body :not(svg, svg *, select, option)")].filter(
        (each) => each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1),
    ...[...document.querySelectorAll("text")].filter((each) => {
        const [own, all] = [each, each.closest("svg")].map((one) => one.getBoundingClientRect());
        return own.left < all.left - 1 || own.right > all.right + 1 || own.bottom > all.bottom + 1;
    }),
].map((each) => each.outerHTML.slice(0, 200))"""


def find(selector: str, text: str, within: str = "document") -> str:
    """An expression for the first such element whose text starts so."""
    return (
        f"[...{within}.querySelectorAll({json.dumps(selector)})]"
        f".find((each) => each.textContent.startsWith({json.dumps(text)}))"
    )


def table_under(heading: str) -> str:
    return (
        "[...document.querySelectorAll('.table')].find((each) => "
        f"{find('h2, h3', heading)}.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_FOLLOWING)"
    )


FUNCTIONS = table_under("Functions")


class PageTest(unittest.TestCase):
    browser: Browser
    report: Any

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        os.chdir(folder.name)
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)
        subprocess.run(["g++", "-g", TEMPLATES, "-o", "templates"], check=True)
        cls.report = cls.make_page(
            "main", "cachesim", "-calls", "-data", *SWEEP, "--", "./templates"
        )

    @staticmethod
    def make_page(name: str, *words: str) -> Any:
        options = ["-spmsec", "2", "-report", f"{name}.html", "-t", words[0], "-json", "out.json"]
        subprocess.run([SUPERDBI, *options, *words[1:]], check=True, capture_output=True)
        return json.loads(Path("out.json").read_text())

    def open(self, name: str = "main", width: int = 1280) -> None:
        self.browser.open(Path(f"{name}.html"), width)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.ask(MISFITS), [])
        self.assertEqual(self.browser.list_complaints(), [])
        self.assertEqual(len(self.browser.list_requests()), 1)
        self.assertEqual(self.browser.ask("document.querySelectorAll('img, script').length"), 2)

    def texts(self, selector: str, within: str = "document") -> list[str]:
        texts: list[str] = self.browser.ask(
            f"[...{within}.querySelectorAll({json.dumps(selector)})].map((e) => e.textContent)"
        )
        return texts

    def column(self, table: str, name: str) -> list[str]:
        """With a short number's exact value."""
        place = self.texts("th", table).index(name) + 1
        cells: list[str] = self.browser.ask(
            f"[...{table}.querySelectorAll('tr:not(.beneath) > td:nth-child({place})')]"
            ".map((cell) => cell.title.replaceAll(',', '') || cell.textContent)"
        )
        return cells

    def choose(self, label: str, choice: str) -> None:
        self.browser.ask(
            f"((select) => {{ select.value = {json.dumps(choice)};"
            f"select.dispatchEvent(new Event('change')); }})({find('label', label)}.lastChild)"
        )

    def function(self, start: str) -> Any:
        return next(each for each in self.report["functions"] if each["function"].startswith(start))

    def test_sorting(self) -> None:
        self.open(width=1366)
        counts = sorted(each["Dw"] for each in self.report["functions"])
        for expected in (counts[::-1], counts):
            self.browser.click(find("th button", "Dw", FUNCTIONS))
            self.assertEqual(self.column(FUNCTIONS, "Dw"), [str(each) for each in expected[:15]])
        self.choose("Costs", "inclusive")
        counts = sorted(each["inclusive"]["Dw"] for each in self.report["functions"])
        self.assertEqual(self.column(FUNCTIONS, "Dw"), [str(each) for each in counts[::-1][:15]])

    def test_search_shows_long_names_whole(self) -> None:
        names = [each["function"] for each in self.report["functions"]]
        wanted = [name for name in names if "_Rb_tree<" in name and "insert" in name.lower()]
        self.assertGreater(max(map(len, wanted)), 1000)
        self.open()
        self.browser.type(f"{FUNCTIONS}.querySelector('[type=search]')", "INSERT _rb_tree<")
        self.assertCountEqual(self.texts(".whole", FUNCTIONS), wanted)
        self.assertIn(f"{len(wanted)} of {len(names)} rows", self.texts(".aside", FUNCTIONS)[0])
        self.browser.click(f"{FUNCTIONS}.querySelector('a')")
        self.assertIn(self.texts(".title")[0], wanted)
        for width in (1366, 1024):
            self.browser.resize(width)
            self.browser.settle()
            self.assertEqual(self.browser.ask(MISFITS), [])

    def test_source_and_callers(self) -> None:
        self.open()
        look_up = self.function("look_up")
        self.assertEqual(self.texts(".title"), [look_up["function"]])
        cells = self.texts("td", "document.querySelector('[data-place$=\"/14\"]')")
        self.assertEqual(cells[-1], TEMPLATES.read_text().splitlines()[13])
        self.assertIn(MARKUP, cells[-1])
        listing = "document.querySelector('.listing')"
        self.assertEqual(sum(int(c or 0) for c in self.column(listing, "Ir")), look_up["Ir"])
        callers = table_under("Called by")
        self.assertEqual(self.column(callers, "at"), ["templates.cc:21", "templates.cc:29"])
        self.assertEqual(self.column(callers, "calls"), ["300000", "400000"])
        self.browser.click(find("a", "nearby", callers))
        self.assertEqual(self.texts(".call .text"), ["400,000 calls of look_up(unsigned int)"])
        self.browser.click(find("a", "templates.cc:14", table_under("Lines")))
        self.assertEqual(self.texts(".marked .line"), ["14"])

    def test_data(self) -> None:
        self.open()
        data = table_under("Data")
        self.assertEqual(self.column(data, "name")[0], "table templates")
        self.assertEqual(self.column(data, "D1mr")[0], str(self.report["data"][0]["D1mr"]))

    def test_charts(self) -> None:
        self.open()
        self.assertEqual(self.texts(".sweep .key"), ["-policy lru", "-policy fifo"])
        tips = [tip.splitlines() for tip in self.texts(".sweep title")]
        self.assertEqual([tip[0] for tip in tips], ["-LL 256K,16,64", "-LL 8M,16,64"])
        self.assertEqual(tips[1][1], f"-policy lru: {self.report['LL_mpki']:.3g}")
        self.choose("against", "policy")
        self.assertEqual(self.texts(".sweep .key"), ["-LL 8M,16,64", "-LL 256K,16,64"])

        plot = f"{find('.key', 'D1 misses')}.closest('figure')"
        end = f" to {self.report['Ir'] / 1e6:.3g}M instructions"
        self.assertIn(end, self.texts("title", plot)[-1])
        self.browser.click(find(".key", "D1 misses"))
        self.assertEqual(len(self.texts(".series", plot)), 2)
        self.choose("Across", "seconds")
        self.assertIn("seconds of the program's own time", self.texts("text", plot))

    def test_troubled_sources(self) -> None:
        loop = b"(void)\n{\n\tfor (volatile int i = 0; i < 99999; i++); // %s\n}\n"
        sources = {
            "missing": b"void missing" + loop % b"",
            "changed": b"void changed" + loop % b"",
            "odd": b"// secret\n"
            + b"\n" * 9
            + b"void odd"
            + loop % (b"caf\xe9 \x1b" + b"x" * 9999),
            "huge": b"void huge" + loop % b"",
        }
        calls = "".join(f"void {name}(void); {name}();" for name in sources)
        Path("main.c").write_text(f"int main(void) {{ {calls} }}")
        for name, text in sources.items():
            Path(f"{name}.c").write_bytes(text)
        subprocess.run("gcc -g *.c -o troubled", shell=True, check=True)
        os.remove("missing.c")
        os.utime("changed.c", (time.time() + 5,) * 2)
        Path("huge.c").write_bytes(b"")
        os.truncate("huge.c", 1 << 40)
        os.utime("huge.c", (0, 0))
        self.make_page("troubled", "profile", "--", "./troubled")
        self.open("troubled")
        for name, words in (("missing", "not found"), ("changed", "changed"), ("huge", "large")):
            self.browser.click(find("a", name, FUNCTIONS))
            self.assertIn(words, self.texts(".warning")[0])
        self.browser.click(find("a", "odd", FUNCTIONS))
        self.assertEqual(self.texts(".warning"), [])
        packed = base64.b64decode(self.texts("#model")[0])
        self.assertNotIn(b"secret", zlib.decompress(packed))
        self.assertEqual(self.texts(".listing .line"), [str(line) for line in range(9, 15)])
        self.assertRegex(
            self.texts(".code")[4], "^ {8}for .* // caf\ufffd \\?x{300,400} \\.\\.\\.$"
        )

    def test_processes_with_names_like_markup(self) -> None:
        program = "<img src=x onerror='f()'>&\"\udcff"
        subprocess.run(["objcopy", f"--redefine-sym=main=<img>{MARKUP[:9]}", "templates", program])
        report = self.make_page("tree", "profile", "--", "sh", "-c", '"./$0"; :', program)
        self.open("tree")
        self.browser.click(find("summary", "<img src=x"))
        table = f"{find('summary', '<img src=x')}.parentNode"
        self.browser.type(f"{table}.querySelector('[type=search]')", "script")
        self.assertEqual(self.texts(".name", table), ["<img></script>"])
        self.assertEqual(self.texts("dd", table), [str(report["processes"][1]["instructions"])])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
