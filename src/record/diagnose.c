/* One small experiment for each thing that ucov may need. */
#include "record/diagnose.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "arch/relocator.h"
#include "process/private_folder.h"
#include "record/bpf/program.h"
#include "record/supervisor.h"

static struct error *try_program(bool needs_filter)
{
    CLEANUP(channel_close) struct channel channel = {0};
    CLEANUP(program_free) struct program program = {.descriptor = -1};
    TRY(channel_open(&channel, 0, false));
    TRY(program_load(&channel, &(struct probe_settings){0}, 1, &program));
    return program_check_links(&program, needs_filter);
}

static struct error *try_private_copies(void)
{
    AUTO_CLOSE int folder = -1;
    return private_folder_open(&folder);
}

static struct error *try_bpf(void)
{
    return try_program(false);
}

static struct error *try_bpf_filter(void)
{
    return try_program(true);
}

static struct error *try_writing_code(void)
{
    static const char read_only = 1;
    /* Capabilities on ucov's file close its own memory, but not a target's. */
    bool was_open = prctl(PR_GET_DUMPABLE) == 1;
    prctl(PR_SET_DUMPABLE, 1);
    AUTO_CLOSE int descriptor = memory_open(0);
    prctl(PR_SET_DUMPABLE, was_open);
    return memory_write((struct memory){descriptor, 0}, (uintptr_t)&read_only, &(char){read_only},
                        1);
}

/* The child waits to exec, and never does. */
static struct error *try_ptrace(void)
{
    char program[] = "/proc/self/exe";
    CLEANUP(launch_free) struct launch launch = {0};
    TRY(launch_fork(&(struct launch_options){.command = (char *[]){program, NULL}}, &launch));
    return launch_seize(&launch, 0);
}

static struct error *try_detours(void)
{
    if (!relocator_is_available())
        return error_new(ERROR_UNSUPPORTED, "there are no detours for this processor");
    AUTO_CLOSE int file = memfd_create("ucov", MFD_CLOEXEC);
    void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    if (code == MAP_FAILED)
        return error_errno("cannot map code from memory");
    munmap(code, 1);
    return NULL;
}

static struct error *try_branch_hardware(void)
{
    if (access("/sys/bus/event_source/devices/intel_pt", F_OK) == 0 ||
        access("/sys/bus/event_source/devices/intel_bts", F_OK) == 0)
        return NULL;
    return error_new(ERROR_UNSUPPORTED, "the kernel offers neither Intel PT nor BTS");
}

const struct ability abilities[] = {
    {"ptrace engine", "follow a target on any engine, and record without privilege",
     "Set the sysctl kernel.yama.ptrace_scope to 1 or 0; in a container, allow ptrace.", true,
     try_ptrace},
    {"BPF engine", "record coverage at native speed",
     "Use Linux 6.6 or later. Run as root, or once: sudo setcap cap_bpf,cap_perfmon+ep "
     "$(which ucov)",
     false, try_bpf},
    {"detour engine", "count and trace at near native speed",
     "They need x86-64, and a security policy that lets a process map a memfd as code.", false,
     try_detours},
    {"private copies", "keep BPF probes away from other processes",
     "Run as root or allow user namespaces; or use --engine ptrace.", false, try_private_copies},
    {"BPF process filter", "let a program trace itself with libucov",
     "Use the BPF engine on Linux 6.10 or later.", false, try_bpf_filter},
    {"writes to code", "disarm probes in a fuzzer's runs and in libucov's tracer",
     "Boot with proc_mem.force_override=always. Until then those stay slow.", false,
     try_writing_code},
    {"branch tracing", "crosscheck against hardware",
     "Use an Intel CPU, outside a virtual machine. crosscheck --source step works anywhere.", false,
     try_branch_hardware},
};

const size_t ability_count = LENGTH_OF(abilities);
