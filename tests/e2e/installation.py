"""Running the project's Makefile, and building programs against what it installs."""

import os
from pathlib import Path

from harness import BUILD, ROOT, run

BUILD_SECONDS = 900


def make(folder: Path, *arguments: object) -> None:
    """The options of a make that runs the tests do not reach this one."""
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "SANITIZE")}
    run("make", "-C", folder, *arguments, env=environment, timeout=BUILD_SECONDS)


def install_built(target: str, *variables: object) -> None:
    """Runs `install` or `uninstall` on the build under test, and rebuilds nothing."""
    make(ROOT, "--assume-old=all", f"BUILD={BUILD}", target, *variables)


def environment_for(prefix: Path) -> dict[str, str]:
    return {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
            "LD_LIBRARY_PATH": str(prefix / "lib")}


def library_flags(prefix: Path, static: bool = False) -> list[str]:
    """What docs/library.md says to compile and link with."""
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "ucov",
                env=environment_for(prefix)).stdout.split()
    if static:
        return [flag.replace("-lucov", "-l:libucov.a") for flag in flags]
    return [*flags, f"-Wl,-rpath,{prefix}/lib"]


def files_under(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}
