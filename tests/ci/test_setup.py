"""The scripts on a machine that lacks something, played by a PATH of stand-ins."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLANG = shutil.which("clang")
VERSION = subprocess.check_output([CLANG, "-dumpversion"], text=True).split(".")[0]
BASICS = "bash env dirname basename nproc mktemp rm cut cat ln uname setarch sed realpath ld as chmod"
TOOLS = "cmake make ninja clang g++ python3 llvm-symbolizer"


class Machine(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.bin = Path(folder.name)
        for name in f"{BASICS} {TOOLS}".split():
            if found := shutil.which(name):
                (self.bin / name).symlink_to(found)
        self.stand_in("id", "echo 0")
        self.stand_in("apt-cache", "true")
        self.apt_does("false")

    def stand_in(self, name, script):
        path = self.bin / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\ncd {self.bin}\n{script}\n")
        path.chmod(0o755)

    def apt_does(self, install):
        self.stand_in("apt-get", f'echo "$*" >>apt.log\ncase $* in *install*) {install} ;; esac')

    def clang_unless(self, pattern, instead):
        self.stand_in("clang", f'case $* in {pattern}) {instead} ;; *) exec {CLANG} "$@" ;; esac')

    def call(self, *words, status):
        result = subprocess.run(words, cwd=ROOT, env={"PATH": str(self.bin)}, text=True,
                                stdin=subprocess.DEVNULL, capture_output=True)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def installed(self):
        log = self.bin / "apt.log"
        return log.read_text().partition("--no-install-recommends")[2].split() if log.exists() else []


class Packages(Machine):
    def test_a_complete_machine_is_left_alone(self):
        self.assertEqual(self.call("ci/setup", "fuzz", status=0), "")
        self.assertEqual(self.installed(), [])

    def test_what_is_missing_is_named_and_installed(self):
        (self.bin / "cmake").unlink()
        self.apt_does(f"ln -s {shutil.which('cmake')} cmake")
        self.assertEqual(self.call("ci/setup", "fuzz", status=0), "Missing: CMake\nInstalling: cmake\n")
        self.assertEqual(self.installed(), ["cmake"])

    def test_the_sanitizer_runtime_is_a_package_of_its_own(self):
        self.clang_unless("*-fsanitize*", "exit 1")
        self.assertIn("Still missing: the sanitizer runtime", self.after_idle_install())
        self.assertEqual(self.installed(), [f"libclang-rt-{VERSION}-dev"])

    def test_so_is_the_symbolizer(self):
        self.clang_unless("-print-prog-name*", "echo absent")
        self.assertIn("Still missing: the symbolizer", self.after_idle_install())
        self.assertEqual(self.installed(), [f"llvm-{VERSION}"])

    def test_so_is_cmocka(self):
        self.clang_unless("*-lcmocka*", "exit 1")
        self.assertIn("Still missing: cmocka", self.after_idle_install())
        self.assertEqual(self.installed(), ["libcmocka-dev"])

    def after_idle_install(self):
        self.apt_does("true")
        return self.call("ci/setup", "fuzz", status=2)

    def test_a_user_goes_through_sudo(self):
        (self.bin / "make").unlink()
        self.stand_in("id", "echo 1000")
        self.stand_in("sudo", '[ "$1" = -n ] || { echo >sudo.log; exec "$@"; }')
        self.apt_does(f"ln -s {shutil.which('make')} make")
        self.call("ci/setup", "build", status=0)
        self.assertTrue((self.bin / "sudo.log").exists())

    def test_without_rights_each_script_prints_the_one_command_and_exits_2(self):
        (self.bin / "cmake").unlink()
        self.stand_in("id", "echo 1000")
        for words in "fuzz", "test", "merge", "coverage", "lint", "reproduce LICENSE":
            with self.subTest(words):
                said = self.call(*f"ci/{words}".split(), status=2)
                self.assertRegex(said, r"\n  sudo sh -c 'apt-get update && apt-get install -y cmake.*'\n$")
        self.assertEqual(self.installed(), [])


class AddressRandomisation(Machine):
    """With 32 bits of it, the runtimes of older compilers die at start, some of the time."""

    def prepare(self, probe, status):
        self.stand_in("probe", probe)
        self.clang_unless("*-fsanitize*", 'ln -s "$PWD/probe" "$5"')
        script = "source ci/common.sh; source ci/sanitizers.sh; make_scratch; prepare_sanitizer address"
        return self.call("bash", "-c", script + '; echo "launcher: ${launcher[*]}"', status=status)

    def test_a_runtime_that_starts_keeps_randomisation(self):
        self.assertEqual(self.prepare("true", 0), "launcher: \n")

    def test_one_that_dies_now_and_then_runs_without_it(self):
        if subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode != 0:
            self.skipTest("this container forbids turning randomisation off")
        dies_at_tenth_start = """
            [ "$(cat /proc/self/personality)" = 00040000 ] && exit
            printf x >>starts; [ "$(cat starts)" != xxxxxxxxxx ]"""
        self.assertRegex(self.prepare(dies_at_tenth_start, 0), "launcher: setarch .* --addr-no-randomize")

    def test_one_that_never_starts_gets_the_command_that_helps(self):
        self.assertIn("sudo sysctl vm.mmap_rnd_bits=28", self.prepare("false", 2))


class Arguments(unittest.TestCase):
    def test_a_bad_one_is_named_and_is_no_finding(self):
        cases = {
            "fuzz soon": "SECONDS must be a whole number above 0, not 'soon'",
            "fuzz 0": "SECONDS must be",
            "fuzz 5 heap": "no target is called 'heap'. There are: heap_damage",
            "reproduce": "give one FILE",
            "reproduce absent": "absent: no such file",
            "reproduce corpus": "corpus is a folder",
            "merge --from absent": "--from needs a folder",
            "test nothing": "no stage is called 'nothing'",
        }
        for words, cause in cases.items():
            result = subprocess.run(f"ci/{words}".split(), cwd=ROOT, capture_output=True, text=True)
            self.assertEqual(result.returncode, 2, words)
            self.assertIn(cause, result.stderr)
