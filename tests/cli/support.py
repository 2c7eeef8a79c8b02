"""What the tests of the picket command share."""

import os
import pty
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["PICKET_BUILD"])
PICKET = BUILD / "bin/picket"
FAULTY = BUILD / "tests/cli/faulty_allocator"
SAMPLE = BUILD / "tests/cli/sample_program"


def operations(script):
    """The lines of a text script, without its version and target."""
    return script.splitlines()[2:]


class CommandTest(unittest.TestCase):
    """Each test runs in an empty folder."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def call(self, *words, status=0, input="", env=None, **options):
        result = subprocess.run(
            [str(word) for word in words], input=input, env={**os.environ, **(env or {})},
            capture_output=True, encoding="latin-1", timeout=250, **options,
        )
        self.assertEqual(result.returncode, status, f"{words}\n{result.stdout}{result.stderr}")
        return result

    def picket(self, *words, **options):
        return self.call(PICKET, *words, **options)

    def on_terminal(self, *words, env=None):
        """What the command shows when both its outputs are a terminal."""
        ours, theirs = pty.openpty()
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **(env or {})}
        shown = b""
        with subprocess.Popen(words, stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            try:
                while chunk := os.read(ours, 4096):
                    shown += chunk
            except OSError:  # which is how a terminal says that the other side has closed
                os.close(ours)
        return shown.decode("latin-1")
