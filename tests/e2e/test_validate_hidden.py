"""What a program does by itself hides no faulty rewrite, and the report says what happened."""

import pytest

from harness import build, private_copy, ucov
from rewriting import flip_first_branch, validate


def habits(*flags, name="habits"):
    return build("validate/habits.c", "-g", *flags, name=name)


def edited():
    """One constant in work() is another."""
    return habits("-DLIMIT=78", name="edited")


def blamed(answer):
    return answer["verdict"], (answer.get("first_divergence") or {}).get("function")


@pytest.mark.parametrize("way, options", [("name", []), ("descriptor", []), ("shell", []),
                                          ("name", ["--no-replay"])])
def test_a_program_that_starts_itself_gets_the_file_under_test(way, options):
    original = habits()
    faulty = flip_first_branch(original, "work")
    assert blamed(validate(*options, original, faulty, "--", way)) == ("differs", "work")
    result = ucov("validate", *options, original, private_copy(original, "copy"), "--", way)
    assert result.stdout.startswith("same") and " -m " not in result.stderr


@pytest.mark.parametrize("habit, verdict", [("cache", "differs"), ("greet", "same")])
def test_a_first_run_that_is_like_no_other(habit, verdict):
    words = [habits(), flip_first_branch(habits(), "work"), "--", habit]
    answer = validate(*words)
    assert answer["verdict"] == "inconclusive" and "--setup" in answer["reason"]
    assert validate("--setup", "rm -f cache", *words)["verdict"] == verdict


def throws(*flags, name="throws"):
    return build("validate/throws.cc", "-Wl,-z,lazy", *flags, name=name)


def test_lazy_binding_is_no_unwinder():
    answer = validate(throws(), throws("-DLIMIT=78", name="edited"))
    assert (blamed(answer), answer["modules"][0]["left_out"]) == (("differs", "work"), [])


def test_totals_are_compared_where_the_order_is_noise():
    answer = validate(habits(), edited(), "--", "shuffle")
    assert blamed(answer) == ("differs", "work") and answer["first_divergence"]["differing_blocks"]


@pytest.mark.parametrize("level", ["order", "count"])
def test_an_edited_block_in_noise_is_not_the_same(level):
    words = ["--level", level, habits(), edited(), "--", "gamble"]
    answer = validate(*words)
    assert answer["verdict"] == "inconclusive" and "other instructions" in answer["reason"]
    assert validate("--ignore", "work", *words)["verdict"] == "same"


def test_later_chance_does_not_excuse_an_earlier_divergence():
    assert blamed(validate(habits(), edited(), "--", "alarm")) == ("differs", "work")
