"""Getting one of Debian's kernels without installing it, and running a command on it in QEMU."""

import compileall
import lzma
import re
import shutil
import subprocess
import tarfile
import tempfile
import threading
from pathlib import Path

from harness import BUILD, ROOT, run

KERNELS = BUILD / "kernels"

# In the order of loading. A kernel may have some built in, or lack them.
MODULES = ["virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
           "netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "overlay"]

ARM_BUILD = BUILD / "arm64"
ARM_ROOT_LOCK = threading.Lock()
# What its tests run and record. The rest is what ucov links to.
ARM_PACKAGES = ("bash binutils busybox-static coreutils dash grep gzip libc-bin lua5.4 "
                "libpython3.11 python3-pytest qemu-user sqlite3 util-linux xz-utils "
                "libbpf1 libcapstone4 libdw1 libstdc++6 libxxhash0 libzstd1").split()
# Unpacked without what it depends on, which is a compiler.
ARM_FUZZER = "afl++"

EMULATORS = {
    "amd64": ["qemu-system-x86_64", "-machine", "q35", "-cpu", "max,la57=off"],
    "arm64": ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off"],
}
CONSOLES = {"amd64": "ttyS0", "arm64": "ttyAMA0"}
SHARING = "security_model=none,readonly=on,multidevs=remap"

# A kernel bug ends the run. The rest saves time, or keeps a busy host from looking like a fault.
PARAMETERS = ("quiet panic=-1 oops=panic mitigations=off cryptomgr.notests "
              "init_on_alloc=0 no_timer_check nowatchdog")


def unpack(package: Path, folder: Path) -> None:
    """Takes out the kernel and the modules that reach the host's files."""
    (folder / "modules").mkdir(parents=True)
    with (subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as dpkg,
          tarfile.open(fileobj=dpkg.stdout, mode="r|", bufsize=1 << 16) as archive):
        for member in archive:
            name = Path(member.name).name
            module = name.partition(".ko")[0] if ".ko" in name else None
            is_kernel = name.startswith("vmlinuz-")
            if (is_kernel or module in MODULES) and (file := archive.extractfile(member)):
                content = lzma.decompress(file.read()) if name.endswith(".xz") else file.read()
                path = "vmlinuz" if is_kernel else f"modules/{MODULES.index(str(module)):02}.ko"
                (folder / path).write_bytes(content)
    if dpkg.returncode or not (folder / "vmlinuz").exists():
        raise SystemExit(f"cannot unpack a kernel from {package.name}")


def fetch_arm_root() -> list[str]:
    """Unpacks the programs that tests need into arm64/root. Gives apt's options for arm64."""
    folder, wanted = KERNELS / "arm64", " ".join([*ARM_PACKAGES, ARM_FUZZER])
    apt = ["-o", "APT::Architecture=arm64", "-o", f"Dir::State::lists={folder}/lists",
           "-o", f"Dir::State::status={folder}/status", "-o", f"Dir::Cache={folder}"]
    if not (folder / "wanted").exists() or (folder / "wanted").read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        run(ROOT / "packaging/sysroot.sh", "arm64", folder, *ARM_PACKAGES, timeout=None)
        run("apt-get", *apt, "download", ARM_FUZZER, cwd=folder, timeout=None)
        run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder / "root")
        compileall.compile_dir(folder / "root/usr/lib", quiet=2, stripdir=str(folder / "root"),
                               prependdir="/")
        (folder / "wanted").write_text(wanted)
    return apt


def fetch(meta_package: str) -> Path:
    """Gives a folder with the kernel that the package stands for today."""
    apt = []
    if "arm64" in meta_package:
        with ARM_ROOT_LOCK:
            apt = fetch_arm_root()
    depends = run("apt-cache", *apt, "depends", meta_package, status=None).stdout
    if not (found := re.search(r": (linux-image-\d\S+)", depends)):
        raise SystemExit(f"apt does not know {meta_package}. This needs Debian 12 with its "
                         "security updates; run 'apt-get update'")
    folder = KERNELS / found[1]
    if not folder.exists():
        KERNELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KERNELS) as work:
            run("apt-get", *apt, "download", found[1], cwd=work, timeout=None)
            unpack(next(Path(work).glob("*.deb")), Path(work, "kernel"))
            Path(work, "kernel").rename(folder)
    return folder


def make_initramfs(kernel: Path, root: Path, job: str, work: Path) -> Path:
    tree, image = work / "tree", work / "initramfs"
    shutil.copytree(kernel / "modules", tree / "modules")
    shutil.copy(root / "bin/busybox", tree / "busybox")
    shutil.copy(Path(__file__).with_name("init"), tree / "init")
    (tree / "job").write_text(job)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    with image.open("wb") as output:
        run("cpio", "--create", "--format=newc", input=names, cwd=tree, stdout=output)
    return image


def quoted(path: Path) -> str:
    return str(path).replace(",", ",,")


def boot(kernel: Path, parameters: str, job: str, log: Path, seconds: float) -> bool:
    """Runs the shell script `job` as root, with no network. Says whether it succeeded."""
    with tempfile.TemporaryDirectory(dir=KERNELS) as work:
        architecture = "arm64" if "arm64" in kernel.name else "amd64"
        root = KERNELS / "arm64/root" if architecture == "arm64" else Path("/")
        command: list[object] = [
            *EMULATORS[architecture], "-nodefaults", "-no-reboot", "-display", "none",
            "-nic", "none", "-accel", "tcg", "-m", "3G", "-serial", f"file:{quoted(log)}",
            "-virtfs", f"local,path={quoted(root)},mount_tag=root,{SHARING}",
            "-virtfs", f"local,path=/,mount_tag=host,{SHARING}", "-kernel", kernel / "vmlinuz",
            "-initrd", make_initramfs(kernel, root, job, Path(work)),
            "-append", f"console={CONSOLES[architecture]} {PARAMETERS} {parameters}",
        ]
        try:
            run(*command, timeout=seconds)
        except subprocess.TimeoutExpired:
            with log.open("a") as file:
                file.write(f"\nthe machine was stopped after {seconds:.0f} s\n")
    return "job ended with status 0" in log.read_text(errors="replace")
