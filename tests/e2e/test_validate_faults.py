"""Seeded faults. UCOV_FAULTS is how many to seed in each subject; 80 makes the full set of 240."""

import os
from collections import Counter

import pytest

from harness import build
from rewriting import TEXT, Subject, bolt, disassemble, validate

COUNT = int(os.environ.get("UCOV_FAULTS", 8))
PASSES = ["--tail-duplication=aggressive", "--inline-small-functions", "--icf"]


def make_pair(means):
    if means == "addresses":
        return (build("validate/workload.c", "-O2"),) * 2
    original = build("validate/workload.c", "-O2", "-fno-pie", "-no-pie", "-Wl,--emit-relocs")
    flags = ["--enable-bat", *PASSES] if means == "bolt" else []
    return original, bolt(original, "rewritten", *flags)[0]


def is_located(subject, original, fault, divergence):
    """The block named must hold the faulty instruction, in the rewritten file and in the original.

    A jump that BOLT added has no block in the original, so there the block before it is the answer.
    """
    if not divergence["addr"]:
        return False
    site, start = fault.site, int(divergence["rewritten_addr"], 16)
    if original is subject.listing:
        return subject.block_holds(int(divergence["addr"], 16), site.address)
    before = subject.path[subject.path.index(site.address) - 1]
    if not (subject.block_holds(start, site.address)
            or (site.is_jump and subject.block_holds(start, before))):
        return False
    names = {site.function, subject.listing[start].function}
    return any(original[int(divergence["addr"], 16)].function.startswith(name.removesuffix("_too"))
               for name in names)


@pytest.mark.large
@pytest.mark.parametrize("means", ["addresses", "bolt", "matcher"])
def test_faults_are_caught_and_located(bpf, means):
    original, rewritten = make_pair(means)
    subject = Subject(rewritten)
    listing = subject.listing if original == rewritten else disassemble(original)
    tally, wrong, astray = Counter(), [], []
    for fault in subject.faults(COUNT, seed=len(means)):
        faulty = fault.apply(rewritten)
        changes_path = subject.changes_path(faulty)
        answer = validate(original, faulty, input=TEXT)
        if answer["verdict"] != ("differs" if changes_path else "same"):
            wrong.append((fault, answer["verdict"], answer["reason"]))
        elif changes_path:
            is_silent = not answer["outputs"] and len(set(answer["endings"].values())) == 1
            tally.update(caught=1, silent=is_silent)
            if not is_located(subject, listing, fault, answer["first_divergence"]):
                astray.append((fault, answer["first_divergence"]))
        tally.update({fault.kind: 1, "change the path": changes_path})
    print(f"{means}: {dict(tally)}, {len(wrong)} wrong, {len(astray)} not located")
    assert not wrong, "\n".join(map(str, wrong))
    assert tally["silent"], "some faults should leave the output unchanged"
    assert len(astray) <= 0.05 * tally["caught"], astray
