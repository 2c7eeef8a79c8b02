"""Usage: test_page.py PICKET WASM_COMMAND..."""

import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from browser import Browser, Keys

PICKET, *WASM_COMMAND = sys.argv[1:]
HERE = Path(__file__).resolve().parent
SESSIONS = HERE / "sessions.txt"


def setUpModule():
    global browser, folder
    scratch = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(scratch.cleanup)
    folder = Path(scratch.name)
    browser = Browser(folder)
    unittest.addModuleCleanup(browser.driver.quit)


def picket(*arguments):
    return subprocess.run([PICKET, *map(str, arguments)], capture_output=True, text=True)


def write_page(*arguments):
    result = picket("view", *arguments, "-o", folder / "heap.html")
    assert result.returncode == 0, result.stderr
    return folder / "heap.html"


def script_file(text, name="script.txt"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def view(*arguments):
    browser.open(write_page(*arguments))


def status():
    return browser.text("#status-title") + " " + browser.text("#status-detail")


def lists():
    """The sizes of the blocks on each list, in the order of their links."""
    rows = browser.run(
        "return [...document.querySelectorAll('#lists .chain')]"
        ".map((chain) => [...chain.querySelectorAll('small')].map((size) => size.textContent))"
    )
    return [[int(re.sub(r"\D", "", size)) for size in row] for row in rows]


def picture():
    drawn = browser.run("return document.getElementById('overview').toDataURL()")
    return [browser.text(part) for part in ("#status", "#bytes", "#lists", "#time .legend")], drawn


def churn(count):
    """A valid script of that many operations, which keeps up to 2,000 blocks."""
    chance, live, lines = random.Random(1), set(), []
    for _ in range(count):
        name = chance.randrange(2000)
        lines.append(f"free {name}" if name in live else f"alloc {name} {chance.randrange(600)}")
        live ^= {name}
    return lines


class PageTest(unittest.TestCase):
    def tearDown(self):
        self.assertEqual(browser.complaints(), [])


class Stepping(PageTest):
    def test_buttons_keys_and_listing_move_through_the_script(self):
        view(SESSIONS)
        browser.click("#first")
        self.assertEqual(browser.pixels("map", "live"), 0)
        browser.click("#forward")
        browser.press(Keys.ARROW_RIGHT)
        self.assertEqual(browser.text("#figure-requested"), "140 B in 2 blocks")
        self.assertGreater(browser.pixels("map", "live"), 0)
        browser.click("#back")
        self.assertEqual(browser.text("#figure-requested"), "40 B in 1 block")
        browser.click("#listing li:nth-child(17)")
        self.assertEqual((browser.step(), browser.text("#figure-held")), (16, "112 B"))
        browser.press(Keys.END)
        self.assertEqual(browser.step(), 25)
        browser.click("#plot")
        self.assertIn(browser.step(), (12, 13))

    def test_every_part_of_the_heap_is_drawn(self):
        view(SESSIONS)
        for part in "header live canary held free link footer held-ink free-ink".split():
            self.assertGreater(browser.pixels("map", part), 0, part)
        for curve in "live held free fragmentation".split():
            self.assertGreater(browser.pixels("plot", curve), 0, curve)

    def test_the_roles_of_freed_bytes_agree_with_their_contents(self):
        view(script_file("alloc 1 40\nalloc 2 1\nfree 1\n"))
        for quarantine, state, wiped in (("on", "held", 32), ("off", "free", 28)):
            browser.type(f"quarantine {quarantine}")
            self.assertEqual(browser.texts(f"td.{state}"), ["00"] * wiped)
            self.assertEqual(len(browser.texts("td.link")), 8)

    def test_play_stops_at_a_fault(self):
        view(SESSIONS)
        browser.go_to(22)
        browser.click("#play")
        browser.until(lambda: browser.text("#play") == "Play")
        browser.settle()
        self.assertEqual(browser.step(), 24)

    def test_a_step_of_a_long_script_looks_the_same_from_either_side(self):
        lines = churn(150_000)
        view(script_file("\n".join(lines[:70_001])))
        expected = picture()
        view(script_file("\n".join(lines)))
        self.assertEqual(browser.step(), 150_000)
        for route in ([70_002], [3, 70_000], [149_000, 70_400]):
            for step in [*route, 70_001]:
                browser.go_to(step)
            self.assertEqual(picture(), expected, route)

    def test_a_narrow_window_needs_no_sideways_scrolling(self):
        self.addCleanup(browser.resize, 1360, 860)
        view(SESSIONS)
        for width in (360, 800):
            browser.resize(width, 800)
            root = "document.documentElement"
            self.assertEqual(browser.run(f"return {root}.scrollWidth - {root}.clientWidth"), 0)
            self.assertGreater(browser.pixels("map", "damage"), 0)


class Faults(PageTest):
    def test_the_jump_marks_the_damaged_byte(self):
        view(SESSIONS)
        browser.go_to(23)
        self.assertEqual((browser.pixels("map", "damage"), browser.texts("td.damage")), (0, []))
        before = browser.text("#bytes")
        browser.click("#fault")
        self.assertRegex(status(), r"step 24: overflow in block #7 .* size 21, offset 21")
        block = int(re.search(r" at (0x\w+)", status())[1], 16)
        title = browser.find("td.damage").get_attribute("title")
        self.assertEqual(title, f"{block + 21:#x}: canary, damaged")
        self.assertGreater(browser.pixels("map", "damage"), 0)
        self.assertNotEqual(browser.text("#bytes"), before)
        browser.click("#fault")
        self.assertIn("overflow found by free", status())

    def test_each_misuse_can_be_typed(self):
        view()
        browser.type("alloc 1 40", "alloc 2 40", "alloc 3 40", "free 2")
        for line, kind, byte in [
            ("free 2", "double free in block #2", None),
            ("free 1+16", "invalid pointer", None),
            ("free stack", "invalid pointer", None),
            ("free_sized 1 39", "wrong size in block #1", None),
            ("underflow 3", "underflow in block #3", "header"),
            ("write 2+20", "write after free in block #2", "held"),
            ("flip region+60", "corrupt heap", "control"),
        ]:
            browser.type(line)
            self.assertIn(kind, browser.text("#status-title"), line)
            self.assertEqual(browser.damaged_roles(), [byte] if byte else [], line)
            browser.click("#remove")
            self.assertEqual(browser.text("#fault"), "No fault")

    def test_blocks_past_a_damaged_header_stay_in_the_picture(self):
        view(script_file("alloc 1 20\nalloc 2 20\nalloc 3 20\nunderflow 2\n"))
        self.assertEqual(browser.text("#figure-requested"), "60 B in 3 blocks")
        self.assertRegex(browser.text("#facts"), "live block #2 .* as last seen")
        self.assertEqual(len(browser.texts("td.live")), 60)

    def test_a_region_too_small_or_too_large_is_explained(self):
        view("--set", "region=40")
        self.assertIn("No heap", status())
        browser.type("region 1024", "alloc 1 5000")
        self.assertIn("Refused", status())
        browser.type("region 4000000000")
        self.assertIn("do not fit", browser.text("#error"))
        self.assertIn("region 1024", browser.text("#settings"))
        self.assertIn("Refused", status())


class FaultyHeap(PageTest):
    @classmethod
    def setUpClass(cls):
        module = folder / "faulty.wasm"
        wrap = "-Wl,--wrap=picket_heap_alloc"
        subprocess.run([*WASM_COMMAND, wrap, HERE / "faulty_heap.c", "-o", module], check=True)
        cls.module = module.read_bytes().hex()

    def view(self, lines):
        page = write_page(script_file("\n".join(lines)))
        page.write_text(re.sub(r'(?<=id="embedded-module">)\w+', self.module, page.read_text()))
        browser.open(page)

    def test_a_crash_shows_the_heap_before_it(self):
        self.view(["alloc 1 10", "alloc 2 666", "free 1"])
        self.assertIn("crashed in step 2", status())
        self.assertEqual(browser.text("#figure-requested"), "10 B in 1 block")

    def test_a_broken_rule_ends_the_run(self):
        self.view(["alloc 1 10", "alloc 2 667", "free 1"])
        self.assertIn("broke the rule 'alignment'", status())
        browser.click("#first")
        browser.click("#last")
        self.assertEqual(browser.step(), 2)

    def test_damage_between_spaced_walks_is_traced_to_its_step(self):
        lines = churn(6000)
        self.view([*lines[:5000], "alloc 9999 668", *lines[5000:]])
        self.assertIn("broke the rule 'walker'", status())
        self.assertEqual((browser.step(), browser.texts("td.damage")), (5001, ["00"]))


class Editing(PageTest):
    def test_operations_go_in_after_the_present_step(self):
        view()
        browser.type("alloc 1 40", "FREE  1 # done")
        browser.click("#back")
        browser.type("realloc 1 90")
        listed = browser.texts("#listing .op")[1:]
        self.assertEqual(listed, ["alloc 1 40", "realloc 1 90", "free 1"])
        self.assertEqual(browser.text("#listing li:last-child .comment"), "# done")
        self.assertEqual(browser.text("#figure-requested"), "90 B in 1 block")

    def test_a_bad_line_is_explained_and_kept_for_correction(self):
        view()
        browser.type("alloc 1 lots")
        self.assertIn("'lots'", browser.text("#error"))
        self.assertEqual(browser.find("#prompt").get_property("value"), "alloc 1 lots")
        self.assertEqual(browser.text("#steps"), "of 0")

    def test_the_policy_changes_the_lists(self):
        sizes = [24, 40, 600, 3000]
        lines = [f"alloc {i} {size}\nalloc 1{i} 1" for i, size in enumerate(sizes)]
        view(script_file("\n".join([*lines, "free 1", "free 0", "free 3", "free 2"])))
        browser.click("[value='quarantine off']")
        self.assertEqual(sorted(sum(lists(), [])), sizes)
        self.assertGreaterEqual(len(lists()), 3)
        browser.click("[value='lists 1']")
        self.assertEqual(lists(), [[600, 3000, 24, 40]])
        browser.click("[value='order address']")
        self.assertEqual(lists(), [sizes])
        browser.click("[value='lists 3']")
        self.assertEqual(lists(), [[24, 40], [600], [3000]])
        self.assertEqual(browser.texts("[aria-pressed=true]"), ["Address", "Three", "Off"])

    def test_a_valid_only_target_offers_to_carry_out_misuse(self):
        view("--target", "heap_ops")
        browser.type("alloc 1 8", "overflow 1")
        self.assertIn("Skipped", status())
        browser.click("#valid-only button")
        self.assertIn("overflow in block #1", status())


class Files(PageTest):
    def test_markup_in_a_name_or_a_comment_stays_text(self):
        markup = "<img src=x onerror=\"document.title='hit'\"> &amp; é <!--<script>"
        comment = "</script></textarea>" + markup
        path = script_file(f"# {comment}\r\nalloc 1 8 # {comment}\r\n", markup + ".txt")
        view(path)
        self.assertEqual(browser.text("#name"), str(path))
        self.assertEqual(browser.text("#preface"), comment)
        self.assertEqual(browser.text(".comment"), "# " + comment)
        browser.type("<img src=x>")
        self.assertIn("<img", browser.text("#error"))
        self.assertEqual(browser.texts("img"), [])
        self.assertEqual(browser.driver.title, f"{path} · picket")

    def test_a_comment_after_slashes_is_kept(self):
        view(script_file("// title\nalloc 1 8 // why\n"))
        self.assertEqual((browser.text("#preface"), browser.text(".comment")), ("title", "# why"))

    def test_a_saved_script_replays_and_opens_again(self):
        view()
        browser.type("lists 3", "alloc 1 8", "free 1", "free 1 # again")
        browser.click("#save")
        saved = folder / "heap.txt"
        browser.until(saved.exists)
        self.assertIn("double free", picket("replay", saved).stdout)
        view()
        browser.find("#file").send_keys(str(saved))
        browser.until(lambda: browser.text("#name") == "heap.txt")
        browser.settle()
        self.assertIn("step 3: double free", status())
        self.assertIn("Three", browser.texts("[aria-pressed=true]"))

        browser.find("#file").send_keys(str(script_file("alloc 1 8\nfree\n", "bad.txt")))
        browser.until(lambda: browser.text("#error").startswith("bad.txt:2: "))
        browser.settle()
        self.assertIn("step 3: double free", status())

    def test_a_trace_and_a_malloc_script_open(self):
        view(script_file("1\n2\n3\n30\na 0 10\na 1 20\nf 0\n", "short.rep"))
        self.assertEqual(browser.text("#figure-requested"), "20 B in 1 block")
        view(script_file("target malloc\n@1 alloc 1 8\n@2 free 1\nfree 1\n"))
        self.assertIn("shown on the region heap", browser.text("#preface"))
        self.assertIn("double free", status())

    def test_a_bad_file_leaves_no_page(self):
        result = picket("view", script_file("alloc 1 8\nfree\n"), "-o", folder / "none.html")
        self.assertEqual(result.returncode, 2)
        self.assertIn("script.txt:2: ", result.stderr)
        self.assertFalse((folder / "none.html").exists())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
