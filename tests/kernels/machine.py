"""Getting one of Debian's kernels without installing it, and running a command on it in QEMU."""

import lzma
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness import BUILD, run

KERNELS = BUILD / "kernels"

# In the order of loading. A kernel may have some built in, or lack them.
MODULES = ["virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
           "netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "overlay"]

HOST_FILES = "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"

# A kernel bug ends the run. The rest saves time, or keeps a busy host from looking like a fault.
PARAMETERS = ("console=ttyS0 quiet panic=-1 oops=panic mitigations=off cryptomgr.notests "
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


def fetch(meta_package: str) -> Path:
    """Gives a folder with the kernel that the package stands for today."""
    depends = run("apt-cache", "depends", meta_package, status=None).stdout
    if not (found := re.search(r": (linux-image-\d\S+)", depends)):
        raise SystemExit(f"apt does not know {meta_package}. This needs Debian 12 with its "
                         "security updates; run 'apt-get update'")
    folder = KERNELS / found[1]
    if not folder.exists():
        KERNELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KERNELS) as work:
            run("apt-get", "download", found[1], cwd=work, timeout=None)
            unpack(next(Path(work).glob("*.deb")), Path(work, "kernel"))
            Path(work, "kernel").rename(folder)
    return folder


def make_initramfs(kernel: Path, job: str, work: Path) -> Path:
    tree, image = work / "tree", work / "initramfs"
    shutil.copytree(kernel / "modules", tree / "modules")
    shutil.copy(shutil.which("busybox") or "busybox", tree / "busybox")
    shutil.copy(Path(__file__).with_name("init"), tree / "init")
    (tree / "job").write_text(job)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    with image.open("wb") as output:
        run("cpio", "--create", "--format=newc", input=names, cwd=tree, stdout=output)
    return image


def boot(kernel: Path, parameters: str, job: str, log: Path, seconds: float) -> bool:
    """Runs the shell script `job` as root, with no network. Says whether it succeeded."""
    with tempfile.TemporaryDirectory(dir=KERNELS) as work:
        command = [
            "qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-nic", "none",
            "-accel", "tcg", "-machine", "q35", "-cpu", "max,la57=off", "-m", "3G",
            "-serial", f"file:{str(log).replace(',', ',,')}", "-virtfs", HOST_FILES,
            "-kernel", kernel / "vmlinuz", "-initrd", make_initramfs(kernel, job, Path(work)),
            "-append", f"{PARAMETERS} {parameters}",
        ]
        try:
            run(*command, timeout=seconds)
        except subprocess.TimeoutExpired:
            with log.open("a") as file:
                file.write(f"\nthe machine was stopped after {seconds:.0f} s\n")
    return "job ended with status 0" in log.read_text(errors="replace")
