"""What a program does by itself hides no faulty rewrite, and the report says what happened."""

import os

import pytest

from actors import ACTORS
from harness import build, private_copy, run, ucov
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


def test_it_does_so_after_giving_up_root(home):
    if os.geteuid():
        pytest.skip("only root can become another user")
    answer = validate(habits(), flip_first_branch(habits(), "work"), "--", "user",
                      env={**os.environ, "TMPDIR": str(home)})
    assert blamed(answer) == ("differs", "work")


def test_there_is_no_verdict_where_a_chroot_hides_the_file_under_test():
    if os.geteuid():
        pytest.skip("only root can chroot")
    original = private_copy(habits("-static", name="static"), "habits")
    for other in flip_first_branch(original, "work"), private_copy(original, "copy"):
        answer = validate(original, other, "--", "chroot")
        assert answer["verdict"] == "inconclusive" and "chroot" in str(answer["gaps"])


@pytest.mark.parametrize("habit, verdict", [("cache", "differs"), ("greet", "same")])
def test_a_first_run_that_is_like_no_other(habit, verdict):
    words = [habits(), flip_first_branch(habits(), "work"), "--", habit]
    answer = validate(*words)
    assert answer["verdict"] == "inconclusive" and "--setup" in answer["reason"]
    assert validate("--setup", "rm -f cache", *words)["verdict"] == verdict


def throws(*flags, name="throws"):
    return build("validate/throws.cc", "-Wl,-z,lazy", *flags, compiler="g++", name=name)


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


def test_edited_blocks_are_named():
    text = ucov("validate", habits(), edited(), "--", "child", status=1).stdout
    assert "block has other instructions" in text and "data had differed" not in text
    text = ucov("validate", "--setup", "rm -f cache", habits(), edited(), "--", "cache").stdout
    assert text.split("with other instructions: 1\n")[1].splitlines()[0].endswith(" in work")


def test_two_failures_are_pointed_out():
    text = ucov("validate", habits(), edited(), "--", "fail").stdout
    assert text.splitlines()[1] == "Both runs failed: exit status 1"


def test_a_plain_user_is_told_about_process_ids(home):
    user, words = ACTORS["user-ptrace"], ["--", "id"]
    moved = habits(name="moved")
    run("patchelf", "--set-rpath", "/nowhere" * 100, moved)
    text = user.ucov("validate", habits(), moved, *words, status=2).stdout
    assert "unless ucov is root" in text and "addresses" not in text.splitlines()[0]
    assert "unless ucov is root" in user.ucov("crosscheck", "--", habits("-static"), "id",
                                              status=None).stderr


@pytest.mark.parametrize("pattern, warning", [("typo", "'typo' matched no line"),
                                              (".", "left out every line")])
def test_patterns_that_ignore_nothing_or_everything(pattern, warning):
    assert warning in ucov("validate", "--ignore-output", pattern, "--setup", "rm -f cache",
                           habits(), edited(), "--", "greet").stderr


def test_a_way_out_of_random_device():
    copy = throws(name="stripped")
    run("strip", copy)
    assert "fixed seed" in ucov("validate", throws(), copy, "--", "seed", status=2).stdout
