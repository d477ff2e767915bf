"""The folders of src/ are layers: each includes only those that come before it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ("bpf include base binary arch cfg store plan inject process record hwtrace source "
          "match diff validate crosscheck fuzz report api cli").split()
ENGINES = ("src/record/bpf/", "src/record/detour/", "src/record/ptrace/")
FOLDERS = ["bpf", "include", *sorted(f"src/{path.name}" for path in (ROOT / "src").iterdir())]


def layer_of(path):
    return LAYERS.index(path.removeprefix("src/").split("/")[0])


def includes(folder):
    """Each file in the folder with each of the project's headers that it names."""
    for file in sorted((ROOT / folder).rglob("*.[chS]")):
        for name in re.findall(r'^\s*#\s*include\s+"(.+?)"', file.read_text(), re.MULTILINE):
            places = [file.parent, ROOT / "src", ROOT / "include", ROOT / "bpf"]
            found = [(place / name).resolve() for place in places if (place / name).exists()]
            if found:  # the others are generated
                yield str(file.relative_to(ROOT)), str(found[0].relative_to(ROOT))


def test_includes_are_found():
    assert ("src/base/array.c", "src/base/array.h") in includes("src/base")


@pytest.mark.parametrize("folder", FOLDERS)
def test_folder_includes_only_earlier_ones(folder):
    layer = layer_of(folder)
    assert [pair for pair in includes(folder) if layer_of(pair[1]) > layer] == []


@pytest.mark.parametrize("folder", [folder for folder in FOLDERS if folder != "src/record"])
def test_engines_are_private_to_record(folder):
    assert [pair for pair in includes(folder) if pair[1].startswith(ENGINES)] == []
