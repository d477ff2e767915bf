"""Under CI, a test may skip only for what no package, privilege or file would mend."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import ROOT, run

TESTS = """
import pytest
@pytest.fixture
def needy(): pytest.skip(REASON)
def test_in_a_fixture(needy): pass
def test_in_the_body(): pytest.skip(REASON)
@pytest.mark.skipif(True, reason=REASON)
def test_by_a_mark(): pass
"""
MODULE = "import pytest; pytest.skip(REASON, allow_module_level=True)"


@pytest.mark.parametrize("ci, reason, failed", [
    ("true", "only root can", 4), ("true", "no device: PT", 0), ("", "only root can", 0)])
def test_skips(ci, reason, failed):
    shutil.copy(ROOT / "tests/conftest.py", ".")
    for name, text in ("test_each.py", TESTS), ("test_whole.py", MODULE):
        Path(name).write_text(text.replace("REASON", repr(reason)))
    output = run(sys.executable, "-m", "pytest", "--continue-on-collection-errors", "-ra",
                 env={**os.environ, "CI": ci}, status=min(failed, 1)).stdout
    assert output.endswith(f"0 passed, {failed} failed, {4 - failed} skipped\n")
    assert reason in output
