"""Runs each C unit test in a process and a folder of its own."""

import pytest

from harness import BUILD, run

RUNNER = BUILD / "unit-tests"


@pytest.mark.parametrize("name", run(RUNNER).stdout.split())
def test_unit(name):
    run(RUNNER, name, status=0)
