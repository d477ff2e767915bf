"""Installing and packaging, and the help, the manual page and the completion."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, UCOV, build, export, run, ucov
from installation import files_under, install_built, make
from oracle import check_coverage, emulate

COMMANDS = re.findall(r"^  ([a-z]+)  +\S", ucov("--help").stdout, re.MULTILINE)
INSTALLED = {"bin/ucov", "include/ucov.h", "lib/libucov.a", "lib/libucov.so", "lib/libucov.so.1",
             "lib/pkgconfig/ucov.pc", "share/man/man1/ucov.1",
             "share/bash-completion/completions/ucov"}


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """An installation and a package, from a copy of the sources that is gone again."""
    folder = tmp_path_factory.mktemp("shipped")
    clone = shutil.copytree(ROOT, folder / "clone",
                            ignore=shutil.ignore_patterns(".git", "build", BUILD.name, "tests"))
    (clone / "tests").mkdir()
    make(clone, "-j2", "CFLAGS=-O0", "install", f"PREFIX={folder}/prefix")
    make(clone, "CFLAGS=-O0", "deb")
    [package] = clone.glob("build/ucov_*.deb")
    package.rename(folder / "ucov.deb")
    shutil.rmtree(clone)
    return folder


def check_records(tool, engine):
    program = build("api/ticker.c")
    run(tool, "record", "--engine", engine, "--", program, status=3)
    check_coverage(export()["modules"][0], emulate(program, status=3).reached[program])
    assert "tick" in run(tool, "report").stdout
    run(tool, "report", "--html", "html")


def complete(line):
    words = shlex.split(line) + [""] * line.endswith(" ")
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '_ucov "$1" "${@: -1}" "${@: -2:1}"; printf "%s\\n" "${COMPREPLY[@]}"')
    result = run("bash", "-c", script, ROOT / "packaging/completion.bash", UCOV, *words)
    assert result.stderr == ""
    return set(result.stdout.split())


def test_install_and_uninstall_with_a_staging_folder():
    stage = Path("staging area").resolve()
    variables = [f"DESTDIR={stage}", "PREFIX=/opt/ucov"]
    install_built("install", *variables)
    assert files_under(stage) == {f"opt/ucov/{name}" for name in INSTALLED}
    flags = run("pkg-config", "--cflags", "--libs", "ucov",
                f"--with-path={stage}/opt/ucov/lib/pkgconfig").stdout
    assert flags.split() == ["-I/opt/ucov/include", "-L/opt/ucov/lib", "-lucov"]
    (stage / "opt/ucov/bin/other").touch()
    install_built("uninstall", *variables)
    assert files_under(stage) == {"opt/ucov/bin/other"}


@pytest.mark.parametrize("prefix", ["/a&b|c", "/a b\\1\\\\c\\", "/it's \"#1\"\\#,@LIBDIR@"])
def test_pkg_config_gives_back_any_prefix(prefix):
    install_built("install", f"DESTDIR={Path.cwd()}/stage", f"PREFIX={prefix}")
    assert files_under(Path(f"stage{prefix}")) == INSTALLED
    shutil.copy(f"stage{prefix}/lib/pkgconfig/ucov.pc", ".")
    flags = run("pkg-config", "--cflags", "--libs", "./ucov.pc").stdout
    assert shlex.split(flags) == [f"-I{prefix}/include", f"-L{prefix}/lib", "-lucov"]
    if "'" not in prefix:
        assert run("pkg-config", "--variable=prefix", "./ucov.pc").stdout == f"{prefix}\n"


def test_without_apt_deps_names_what_is_missing():
    Path("bin").mkdir()
    for tool in "make sh sed find id grep cat uname cc as ld clang pkg-config".split():
        Path("bin", tool).symlink_to(shutil.which(tool))
    command = ["bin/make", "-s", "-C", ROOT, "deps", "DEPS=build"]
    environment = {"PATH": str(Path("bin").resolve())}
    assert run(*command, env=environment).stderr == ""
    Path("bin/clang").unlink()
    message = run(*command, env=environment | {"PKG_CONFIG_LIBDIR": "/none"}, status=2).stderr
    named = re.findall(r"^    (\w+)", message, re.MULTILINE)
    assert named == "clang libbpf libelf libdw capstone libzstd libxxhash liblzma".split()


def test_bpf_program_names_no_folder_of_the_build():
    program = (BUILD / "generated/probe.bpf.inc.o").read_bytes()
    assert program in UCOV.read_bytes() and b"bpf/probe.bpf.c" in program
    assert bytes(ROOT) not in program and b"/usr/" not in program


@pytest.mark.large
def test_tool_of_a_deleted_clone_records(shipped, engine):
    check_records(shipped / "prefix/bin/ucov", engine)


@pytest.mark.large
def test_tool_of_the_package_records(shipped, engine):
    run("dpkg-deb", "--extract", shipped / "ucov.deb", "root")
    check_records("root/usr/bin/ucov", engine)


@pytest.mark.large
def test_package_names_its_version_files_and_needs(shipped):
    def field(name):
        return run("dpkg-deb", "--field", shipped / "ucov.deb", name).stdout.strip()

    assert f"ucov {field('Version')}\n" == ucov("--version").stdout
    assert all(name in field("Depends") for name in ("libbpf", "libcapstone", "libdw"))
    rows = run("dpkg-deb", "--contents", shipped / "ucov.deb").stdout.splitlines()
    assert {row.split()[1] for row in rows} == {"root/root"}
    paths = {row.split()[5].replace("/x86_64-linux-gnu", "").removesuffix(".gz") for row in rows}
    assert paths >= {f"./usr/{name}" for name in INSTALLED}
    assert paths >= {f"./usr/share/doc/ucov/{name}"
                     for name in ("examples/api-minimal/counts.c", "CHANGELOG.md", "LICENSE")}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    text = ucov(command, "--help").stdout
    assert text.startswith(f"Usage: ucov {command}") and text == ucov("help", command).stdout
    assert f"ucov {command}" in re.split(r"\nExamples?:\n", text)[1]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_typo_gets_a_suggestion(command):
    for typo in (command[:-1], command + "x", command[0] + command[2:0:-1] + command[3:]):
        assert f"Did you mean '{command}'?" in ucov(typo, status=2).stderr


@pytest.mark.parametrize("line, status, words", [
    ("cross", 2, "Did you mean 'crosscheck'?"),
    ("version", 2, "Did you mean '--version'?"),
    ("record --moed=count -- true", 125, "Did you mean --mode?"),
    ("report --anotate", 2, "Did you mean --annotate?"),
    ("report --annotate=1", 2, "--annotate takes no value"),
    ("report --reverse -xy", 2, "unknown option -x."),
    ("record -p 2e9", 125, "whole number"),
    ("record -o - -- true", 125, "Name a file"),
    ("corpus -o precious . -- ./precious", 2, "would replace ./precious"),
    ("afl -o precious -- ./precious", 2, "would replace ./precious"),
    ("decode -o precious precious", 2, "would replace precious"),
])
def test_a_wrong_command_line_is_explained(line, status, words):
    Path("precious").write_text("kept")
    assert words in ucov(*line.split(), status=status).stderr
    assert Path("precious").read_text() == "kept" and not Path("-").exists()


def test_help_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        assert "cannot write" in ucov("report", "--help", stdout=full, status=2).stderr


def test_manual_has_every_word_of_the_help():
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", BUILD / "ucov.1")
    assert page.stderr == ""
    assert {"record", "report", "diff"} <= set(COMMANDS)
    for command in COMMANDS:
        words = iter(page.stdout.split(f"\nUCOV {command.upper()}\n")[1].split())
        for word in ucov(command, "--help").stdout.split()[1:]:
            assert any(word.rstrip(":") == shown.rstrip(":") for shown in words), (command, word)


def test_completion():
    assert complete(" ") == {*COMMANDS, "--help", "--version"}
    assert complete("rec") == {"record"}
    assert complete("record --mo") == {"--mode", "--module"}
    assert complete("record --mode ") == {"hit", "count", "trace"}
    assert complete("record --engine = p") == {"ptrace"}
    assert complete("export --format d") == {"drcov"}
    assert complete("validate --level ") == {"set", "count", "order"}
    assert "bash" in complete("record -- bas")
    assert complete("record -o ") == complete("record -- ls --mo") == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_the_options_in_the_source(command):
    source = (ROOT / f"src/cli/{command}.c").read_text()
    options = {f"--{name}" for name in re.findall(r'\{"([a-z-]+)", (?:NULL|"[A-Z]+"),', source)}
    assert options and complete(f"{command} --") >= options
