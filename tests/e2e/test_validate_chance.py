"""Runs are repeatable, what still varies is left out, and chance is never blamed on a rewrite."""

import os

import pytest

from actors import ACTORS, verdict_of
from harness import build, private_copy, run, ucov
from live import growing_limits
from rewriting import disassemble, flip, flip_first_branch, validate


def chance(*flags, name="chance"):
    return build("validate/chance.c", "-g", "-pthread", *flags, name=name)


def stripped_copy():
    """The same code in a file that is not identical, so that only runs can show that it is."""
    copy = chance(name="stripped")
    run("strip", copy)
    return copy


def left_out(answer):
    return {one["function"] for one in answer["modules"][0]["left_out"]}


@pytest.mark.parametrize("mood", ["clocks", "random", "family"])
def test_both_get_the_same_answers_from_the_system(engine, mood):
    words = ["--engine", engine, chance(), stripped_copy(), "--", mood]
    answer = validate(*words)
    assert (answer["verdict"], answer["left_out"], answer["copies"]) == ("same", 0, False)
    live = validate("--no-replay", *words)
    assert live["verdict"] == "inconclusive" and "--ignore-output" in live["reason"]


def test_a_plain_user_gets_them_too(home):
    words = [chance(), stripped_copy(), "--", "family"]
    assert verdict_of(ACTORS["user-ptrace"], "validate", *words) == "same"


def test_random_bytes_are_not_predictable():
    def shown():
        answer = validate(chance(), flip_first_branch(chance(), "random_bytes"), "--", "random")
        return answer["outputs"][0]["original"]
    assert shown() != shown()


def test_process_ids():
    if os.geteuid() or os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("only root, outside a container, gives runs a pid namespace")
    answer = validate(chance(), stripped_copy(), "--", "ids")
    assert (answer["verdict"], answer["endings"]["original"]) == ("same", "exit status 0")


@pytest.mark.parametrize("flags", [[], ["-no-pie"]], ids=["pie", "fixed"])
def test_addresses_though_the_sizes_differ(engine, flags):
    answer = validate("--engine", engine, chance(*flags),
                      chance(*flags, "-DLARGE=3000000", name="large"), "--", "addresses")
    assert (answer["verdict"], answer["copies"]) == ("same", False)


def test_deadlines_and_busy_waits_work_in_a_run_that_comes_later():
    answer = validate("--setup", "[ ! -e ran ] || sleep 0.3; touch ran", chance(), stripped_copy(),
                      "--", "deadline")
    assert (answer["verdict"], answer["left_out"], answer["copies"]) == ("same", 0, False)


@pytest.mark.parametrize("level", ["order", "count"])
def test_noise_is_left_out_and_the_rest_is_checked(level):
    answer = validate("--level", level, chance(), stripped_copy(), "--", "noise")
    assert answer["verdict"] == "same" and answer["left_out"] and answer["compared"]
    assert "wander" in left_out(answer) and not left_out(answer) & {"main", "noise", "afterwards"}
    answer = validate("--level", level, chance(), chance("-DROUNDS=4", name="other"), "--", "noise")
    assert (answer["verdict"], answer["repeats"]) == ("differs", 16)
    assert answer["first_divergence"]["function"] == "afterwards"


def test_the_report_says_what_was_left_out():
    text = ucov("validate", chance(), private_copy("./chance", "copy"), "--", "noise").stdout
    assert "% of the run was left out" in text.splitlines()[0]
    assert "wander differs from itself" in text


def test_noise_does_not_excuse_wrong_code_in_it():
    original = chance()
    last = [one for one in disassemble(original).values()
            if one.function == "wander" and one.is_branch][-2]
    for faulty, function in [(lambda: flip(last).apply(original), "wander"),
                             (lambda: flip_first_branch(original, "inside"), "inside")]:
        answer = validate(original, faulty(), "--", "noise")
        assert (answer["verdict"], answer["first_divergence"]["function"]) == ("differs", function)


def test_output_that_varies_can_be_left_out():
    programs, other = [chance(), stripped_copy()], chance("-DROUNDS=4", name="other")
    assert validate(*programs, "--", "timing")["verdict"] == "inconclusive"
    ignoring = ["--ignore-output", "^took [0-9]+ cycles$", "--ignore-output", "nothing"]
    assert validate(*ignoring, *programs, "--", "timing")["verdict"] == "same"
    (output,) = validate(*ignoring, programs[0], other, "--", "timing")["outputs"]
    assert (output["original"], output["rewritten"]) == ("result 3\n", "result 4\n")
    assert "'(' is no extended regular expression" in ucov(
        "validate", "--ignore-output", "(", *programs, status=2).stderr


def test_output_that_varies_does_not_excuse_the_exit_status():
    answer = validate(chance(), chance("-DROUNDS=4", name="other"), "--", "status")
    assert (answer["verdict"], answer["reason"]) == ("differs", "the exit status differs")


def test_runs_that_alternate_are_not_blamed():
    assert validate(chance(), stripped_copy(), "--", "alternate")["verdict"] == "inconclusive"


def test_a_rewrite_that_is_slow_only_while_traced_does_not_hang():
    rounds = 4
    for seconds in growing_limits(1):
        answer = validate("--timeout", seconds, chance(),
                          chance(f"-DROUNDS={rounds}", name="other"), "--", "calls")
        if answer["endings"]["rewritten"] != "time limit":
            rounds *= 3  # this machine is too fast
        elif "only while" in (answer.get("reason") or ""):
            break
    assert answer["verdict"] == "inconclusive" and "only while" in answer["reason"]
