"""The environment variables that every command reads."""

import pytest

from harness import ROOT, ucov

SAMPLE = ROOT / "tests" / "samples" / "v1" / "lines.data"


@pytest.mark.parametrize("value", ["0", "-2", "many", "2x", "1.5", " "])
def test_a_wrong_number_of_threads_gets_a_warning(value):
    result = ucov("report", SAMPLE, env={"UCOV_THREADS": value})
    assert f"UCOV_THREADS takes a whole number from 1 on, not '{value}'" in result.stderr
    assert result.stdout == ucov("report", SAMPLE, env={}).stdout


@pytest.mark.parametrize("value", ["", "1", " 2\r", "9" * 30])
def test_a_right_number_of_threads_gets_none(value):
    assert "UCOV_THREADS" not in ucov("report", SAMPLE, env={"UCOV_THREADS": value}).stderr
