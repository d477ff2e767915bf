"""Large and odd programs, recorded with no filter, behave as untraced and agree with an oracle."""

import os
import re
from pathlib import Path

import pytest

import oracle
from harness import BUILD, PROGRAMS, build, export, private_copy, run
from listing import stripped
from recorder import MODES, enter_steady_folder, judge, program, record, repeatable, trace_of

pytestmark = pytest.mark.large

SETTINGS = {
    "LD_LIBRARY_PATH": ".", "LD_PRELOAD": "./fixed_time:./fixed_memory",
    "PYTHONHASHSEED": "1", "PYTHONHOME": "/usr", "PYTHONDONTWRITEBYTECODE": "1",
    "PERL_HASH_SEED": "1", "PERL_PERTURB_KEYS": "0", "PERL_INTERNAL_RAND_SEED": "1",
    "OPENSSL_CONF": "/dev/null",
}
PYTHON = """
import re
def squares(count):
    yield from (value * value for value in range(count))
try:
    print(sorted({str(value): value for value in squares(30)}), 7 ** 90, "%.3f" % 2.5, {}[1])
except KeyError as error:
    print(repr(error), re.sub(r"(a+)b", r"<\\1>", "caab é").encode())
"""
PERL = """
my %seen; $seen{$_}++ for split /\\W+/, "a rose is a rose";
printf "%s %d\\n", $_, $seen{$_} for sort keys %seen;
eval { die "stop\\n" }; print $@, unpack("H*", pack("nA3", 258, "xyz")) =~ s/(\\d)7/<$1>/gr;
"""
SOURCE = "int f(int *a, int n) { int s = 0; while (n--) s += a[n] / 3; return s; }\n"


def library_of(binary, name):
    found = re.search(rf"({name}\S*) => (\S+)", run("ldd", binary).stdout)
    return private_copy(found[2], found[1])


def record_and_emulate(engine, command, modules, **settings):
    """Gives each module's part of the export, with the instructions that qemu reached in it."""
    program("record/fixed_time.c", "-shared", "-fPIC")
    build("finder/fixed_memory.c", "-O1", "-fno-builtin", "-shared", "-fPIC")
    settings = SETTINGS | settings
    words = [f"{name}={value}" for name, value in settings.items()]
    selection = [word for path in modules for word in ("-m", path)]
    result = record(engine, "hit", *selection, "--", "env", "-i", *words, *command,
                    **repeatable())
    # qemu hands the variables over in reverse.
    for_guest = {"QEMU_SET_ENV": ",".join(reversed(words)), "PATH": os.environ["PATH"],
                 "QEMU_UNSET_ENV": "QEMU_SET_ENV,QEMU_UNSET_ENV,PATH"}
    emulation = oracle.emulate(*command, env=for_guest)
    assert result.stdout and result.stdout == emulation.result.stdout
    recording = export()
    assert recording["complete"], recording["gaps"]
    return [(oracle.module_named(recording, path), emulation.reached[path.resolve()])
            for path in modules]


def judge_by_qemu(engine, command, modules, **settings):
    for module, reached in record_and_emulate(engine, command, modules, **settings):
        assert oracle.check_coverage(module, reached) <= 0.003


def test_python(bpf):
    python = private_copy("/usr/bin/python3")
    judge_by_qemu(bpf, ["./python3", "-S", "-P", "-c", PYTHON], [python])


def test_perl(bpf):
    judge_by_qemu(bpf, ["./perl", "-e", PERL], [private_copy("perl")])


def test_cc1(bpf):
    compiler = private_copy(run("gcc", "-print-prog-name=cc1").stdout.strip())
    Path("sum.c").write_text(SOURCE)
    command = ["./cc1", "-quiet", "-O1", "-frandom-seed=1", "-nostdinc", "sum.c", "-o", "-"]
    judge_by_qemu(bpf, command, [compiler])


KEY = ["-K", "01" * 32, "-iv", "02" * 16]
ALGORITHMS = [["dgst", "-sha512"], ["enc", "-a", "-aes-256-cbc", *KEY]]


@pytest.mark.parametrize("arguments", ALGORITHMS, ids=lambda words: words[0])
def test_openssl(arguments, bpf):
    """With no extensions, the assembly reads the tables that lie among its code."""
    tool = private_copy("openssl")
    command = ["./openssl", *arguments, *["-in"] * (arguments[0] == "enc"), PROGRAMS / "work.h"]
    judge_by_qemu(bpf, command, [tool, library_of(tool, "libcrypto")], OPENSSL_ia32cap="0:0")


@pytest.mark.parametrize("name", ["perl", "openssl"])
def test_detours_give_the_order_that_probes_give(name, bpf):
    tool = private_copy(name)
    module = tool if name == "perl" else library_of(tool, "libcrypto")
    arguments = ["-e", PERL] if name == "perl" else ["dgst", "-sha512", PROGRAMS / "work.h"]
    program("record/fixed_time.c", "-shared", "-fPIC")
    settings = SETTINGS | {"LD_PRELOAD": "./fixed_time"}
    results = []
    for engine in bpf, "detour":
        output = record(engine, "trace", "-m", module, "--", "env", "-i",
                        *map("=".join, settings.items()), tool, *arguments, **repeatable()).stdout
        results.append((output, export(), trace_of().splitlines()))
    (expected, probed, order), (output, moved, other_order) = results
    assert output == expected and moved["engine"] == "detour" and len(order) > 100_000
    unknown = {block["addr"] for block in probed["modules"][0]["blocks"] if block["count"] is None}
    is_same = order == [line for line in other_order if line.rpartition(" ")[2] not in unknown]
    assert is_same  # kept from pytest, which would diff them


@pytest.mark.parametrize("engine", ["bpf", "detour"], indirect=True)
def test_openssl_with_all_extensions_computes_the_same(engine):
    library = library_of(private_copy("openssl"), "libcrypto")
    Path("text").write_text(SOURCE * 300)
    run("openssl", "genpkey", "-algorithm", "RSA", "-out", "rsa")
    run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "group:P-256", "-out", "curve")
    script = "; ".join([
        "set -e; export LD_LIBRARY_PATH=.",
        *(f"./openssl dgst -{name} text" for name in ("sha1", "sha256", "sha3-256", "sign rsa")),
        *(f"./openssl enc -{name} {' '.join(KEY)} -in text"
          for name in ("aes-256-ctr", "chacha20", "camellia-256-cbc")),
        "./openssl pkey -in curve -check -pubout",
    ])
    result = record(engine, "hit" if engine == "bpf" else "count", "-m", library, "--",
                    "sh", "-c", script)
    assert result.stdout == run("sh", "-c", script).stdout
    assert sum(block["state"] == "covered" for block in export()["modules"][0]["blocks"]) > 5000


@pytest.mark.parametrize("engine, mode", [("bpf", "hit"), ("bpf", "count"), ("detour", "count"),
                                          ("detour", "trace")], indirect=["engine"])
def test_cpp_that_throws_with_its_libraries(mode, engine):
    enter_steady_folder("throws")
    binary = stripped(build("finder/throws.cpp", "-O2", "-static-libstdc++", compiler="g++"))
    modules = [binary, library_of(binary, "libgcc_s"), library_of(binary, r"libc\.")]
    selection = [word for path in modules for word in ("-m", path)]
    judge(engine, mode, ["env", "LD_LIBRARY_PATH=.", f"./{binary.name}"], modules, *selection,
          certain=False, **repeatable())


def test_rust_that_unwinds(engine):
    enter_steady_folder("unwinds")
    binary = stripped(build("finder/unwinds.rs", "-O", compiler="rustc"))
    for mode in MODES if engine == "detour" else ["hit"]:
        judge(engine, mode, [f"./{binary.name}"], [binary], certain=False, **repeatable())


def test_go(engine):
    """Go's scheduler never takes the same path twice: only the program's own blocks repeat."""
    run("go", "build", "-ldflags=-s -w", "-o", "defers", PROGRAMS / "finder/defers.go",
        env={"PATH": "/usr/bin", "GOCACHE": str(BUILD / "go-cache"), "GOPATH": str(Path.cwd())})
    binary = Path("defers").absolute()
    emulation = oracle.emulate(binary)
    assert record(engine, "hit", "--", binary).stdout == emulation.result.stdout
    module, reached = export()["modules"][0], emulation.reached[binary]
    assert not oracle.outside(module["blocks"], reached)
    own = [block for block in module["blocks"] if block["function"].startswith("main.table")]
    assert len(own) > 10
    for block in own:
        assert (block["state"] == "covered") == (oracle.start_of(block) in reached), block


@pytest.mark.parametrize("mode", ["hit", "count", "trace"])
@pytest.mark.parametrize("source, flags", [
    ("shapes.s", []), ("switches.c", ["-O2"]), ("text_relocation.s", ["-Wl,-z,notext"]),
])
def test_odd_shapes(source, flags, mode, engine):
    binary = stripped(build(f"finder/{source}", *flags))
    judge(engine, mode, [f"./{binary.name}"], [binary], certain=False,
          is_movable=source != "text_relocation.s")
