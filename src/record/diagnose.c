/* One small experiment for each thing that ucov may need. */
#include "record/diagnose.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>

#include "process/launch.h"
#include "record/bpf/hooks.h"
#include "record/bpf/probes.h"
#include "record/bpf/view.h"

enum {
    RING_BYTES = 4096
};

/* A child that waits to exec, and never does. */
static struct error *start_idle_child(int (*prepare)(void), struct launch *launch)
{
    static const struct launch_options options = {0};
    return launch_fork(&options, "a test", prepare, launch);
}

static struct error *try_probes(bool needs_filter)
{
    CLEANUP(channel_close) struct channel channel = {0};
    CLEANUP(hooks_release) struct hooks hooks = {0};
    TRY(channel_open(&channel, RING_BYTES));
    TRY(probes_check_kernel(&channel, needs_filter));
    return hooks_attach(&hooks, &channel, true);
}

static struct error *try_bpf(void)
{
    return try_probes(false);
}

static struct error *try_bpf_filter(void)
{
    return try_probes(true);
}

static struct error *try_private_copies(void)
{
    CLEANUP(launch_abandon) struct launch launch = {0};
    CLEANUP(view_close) struct view view = {0};
    AUTO_CLOSE int mount = -1;
    TRY(start_idle_child(view_enter, &launch));
    TRY(view_open(&view, launch.pid));
    return view_make_folder(&view, &mount);
}

static struct error *try_writing_code(void)
{
    static const char read_only = 1;
    char same = read_only;
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (memory < 0 || pwrite(memory, &same, 1, (off_t)(uintptr_t)&read_only) != 1)
        return error_errno("cannot write to code through /proc/PID/mem");
    return NULL;
}

static struct error *try_ptrace(void)
{
    CLEANUP(launch_abandon) struct launch launch = {0};
    TRY(start_idle_child(NULL, &launch));
    return ptrace(PTRACE_SEIZE, launch.pid, NULL, NULL) < 0 ? error_errno("cannot trace a child")
                                                            : NULL;
}

static struct error *try_branch_hardware(void)
{
    if (access("/sys/bus/event_source/devices/intel_pt", F_OK) == 0 ||
        access("/sys/bus/event_source/devices/intel_bts", F_OK) == 0)
        return NULL;
    return error_new(ERROR_UNSUPPORTED, "the kernel offers neither Intel PT nor BTS");
}

const struct ability abilities[] = {
    {"BPF engine", "record at native speed",
     "Use Linux 6.6 or later with BTF. Run as root, or once: sudo setcap cap_bpf,cap_perfmon+ep "
     "$(which ucov)",
     true, try_bpf},
    {"private copies", "keep BPF probes away from other processes",
     "Run as root or allow user namespaces; or use --engine ptrace or --in-place.", false,
     try_private_copies},
    {"BPF process filter", "record -p with BPF",
     "Use the BPF engine on Linux 6.10 or later, or --engine ptrace.", false, try_bpf_filter},
    {"writes to code", "disarm a probe at once",
     "Boot with proc_mem.force_override=always. Until then links are replaced, which is slower.",
     false, try_writing_code},
    {"ptrace engine", "record without privilege",
     "Set the sysctl kernel.yama.ptrace_scope to 1 or 0; in a container, allow ptrace.", true,
     try_ptrace},
    {"branch tracing", "crosscheck against hardware",
     "Use an Intel CPU, outside a virtual machine. crosscheck --source step works anywhere.", false,
     try_branch_hardware},
};

const size_t ability_count = LENGTH_OF(abilities);
