"""The manual's links lead somewhere, and so does every mention of it in the source."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ".ci bpf docs examples include mk packaging src tests".split()
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them of headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.+)", prose(page))}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def exists(folder, link):
    path, _, anchor = link.partition("#")
    return (folder / path).exists() and (not anchor or anchor in anchors(folder / path))


def broken_links(page):
    return [link for link in links(page)
            if not exists(page.parent, page.name + link if link.startswith("#") else link)]


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `A` heading\n```\n# code\n```\n"
                    "[1](#a-heading) [2](page.md#a-heading) [3](#code) [4](gone.md)\n")
    assert broken_links(page) == ["#code", "gone.md"]


@each_page
def test_links_and_anchors_exist(page):
    assert broken_links(page) == []


@each_page
def test_paths_in_the_tree_exist(page):
    """NAME stands for any name."""
    paths = re.findall(r"`((?:bpf|mk|packaging|tests|src/\w+)/[\w./*-]*)`", prose(page))
    assert [path for path in paths if "NAME" not in path and not any(ROOT.glob(path))] == []


def test_readme_links_to_every_page():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert pages <= set(links(ROOT / "README.md"))


def test_pages_named_in_the_source_exist():
    files = [ROOT / "Makefile", *(file for folder in FOLDERS for file in (ROOT / folder).rglob("*")
                                  if file.is_file() and file.suffix != ".pyc")]
    mentions = [(str(file.relative_to(ROOT)), name) for file in files for name in
                re.findall(r"\bdocs/[\w/-]+\.\w+(?:#[\w-]+)?", file.read_text("latin-1"))]
    assert ("include/ucov.h", "docs/library.md") in mentions
    assert [mention for mention in mentions if not exists(ROOT, mention[1])] == []
