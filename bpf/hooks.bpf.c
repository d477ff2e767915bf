/* Follows the traced threads, and tells where each one stands when a signal comes or it ends. */
#include "common.h"
#include "mapping_reports.h"

#include <asm/errno.h>
#include <asm/unistd_64.h>

#define PF_EXITING 4
#define SI_KERNEL 0x80
#define SIG_IGN 1

/* The task's id in our pid namespace, which contains the task's own. */
static __always_inline __s32 local_id(struct task_struct *task, const struct shared_state *shared)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u64 offset = bpf_core_field_offset(struct pid, numbers) +
                   (__u64)shared->pid_level * bpf_core_type_size(struct upid);
    __s32 id = 0;
    bpf_probe_read_kernel(&id, sizeof(id), (const char *)pid + offset);
    return id;
}

static __always_inline const struct pt_regs *user_registers(void)
{
    return (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline void send(struct thread_state *thread, struct thread_message *message)
{
    struct shared_state *shared = get_state();
    if (shared)
        send_message(shared, thread, &message->header, sizeof(*message), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void start_thread(struct shared_state *shared, struct task_struct *task,
                                         __u32 parent, bool is_dormant)
{
    __u64 key = (__u64)task;
    struct thread_state thread;
    __builtin_memset(&thread, 0, sizeof(thread));
    thread.id = __sync_fetch_and_add(&shared->next_thread, 1);
    thread.pid = local_id(BPF_CORE_READ(task, group_leader), shared);
    thread.is_dormant = is_dormant;
    struct thread_message message = {
        .header.kind = MESSAGE_START,
        .value = parent,
        .tid = local_id(task, shared),
        .pid = thread.pid,
    };
    /* Announced first, because a thread that is adopted may be running. */
    send(&thread, &message);
    if (bpf_map_update_elem(&threads, &key, &thread, BPF_ANY))
        __sync_fetch_and_add(&shared->lost_events, 1);
}

/* User space runs this over the threads of the process to trace. */
SEC("iter/task")
int adopt(struct task_iteration *iteration)
{
    struct shared_state *shared = get_state();
    struct task_struct *task = iteration->task;
    __u64 key = (__u64)task;
    if (!shared || !task || BPF_CORE_READ(task, flags) & PF_EXITING ||
        bpf_map_lookup_elem(&threads, &key))
        return 0;
    struct task_struct *reader = (struct task_struct *)bpf_get_current_task();
    shared->pid_level = BPF_CORE_READ(reader, thread_pid, level);
    start_thread(shared, task, NO_THREAD, shared->adopts_dormant);
    return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    struct shared_state *shared = get_state();
    struct thread_state *parent = current_thread();
    struct task_struct *child = (struct task_struct *)context->args[1];
    if (!shared || !parent)
        return 0;
    if (shared->follows_children || BPF_CORE_READ(child, group_leader) != child) {
        start_thread(shared, child, parent->id, false);
    } else {
        struct thread_message message = {.header.kind = MESSAGE_UNFOLLOWED,
                                         .pid = local_id(child, shared)};
        send(parent, &message);
    }
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context __attribute__((unused)))
{
    struct thread_state *thread = current_thread();
    if (!thread)
        return 0;
    thread->is_dormant = false;
    thread->probe_pointer = thread->undelivered_pointer = 0;
    struct thread_message message = {.header.kind = MESSAGE_EXEC};
    send(thread, &message);
    __u64 entry = 0;
    bpf_probe_read_kernel(&entry, sizeof(entry), &user_registers()->rip);
    report_exec_mappings(thread, entry);
    return 0;
}

/*
 * Fills in where the thread stands in user space. The kernel puts a thread back on a probed
 * instruction that faults or whose step a fatal signal cuts short, after the probe has fired.
 */
static __always_inline void locate(const struct thread_state *thread, bool is_ending,
                                   struct thread_message *message)
{
    struct pt_regs registers;
    bpf_probe_read_kernel(&registers, sizeof(registers), user_registers());
    message->pointer = registers.rip;
    message->stack = registers.rsp;
    if ((long)registers.orig_rax >= 0)
        message->header.flags |= FLAG_IN_SYSTEM;
    if (thread->probe_pointer == registers.rip &&
        thread->probe_digest == digest_registers(&registers) &&
        (message->header.flags & FLAG_FAULT || (is_ending && !thread->probe_is_emulated)))
        message->header.flags |= FLAG_FIRED;
}

static __always_inline __u8 classify_signal(__u32 signal, const struct signal_information *origin)
{
    if (signal == SIGTRAP && origin->code == SI_KERNEL)
        return FLAG_IN_SYSTEM;
    bool can_fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
    return can_fault && origin->code > 0 ? FLAG_FAULT : 0;
}

SEC("raw_tp/signal_deliver")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
    struct thread_state *thread = current_thread();
    if (!thread || thread->is_dormant)
        return 0;
    __u32 signal = context->args[0];
    struct signal_information origin;
    __u64 handler;
    bpf_probe_read_kernel(&origin, sizeof(origin), (const void *)context->args[1]);
    bpf_probe_read_kernel(&handler, sizeof(handler), (const void *)context->args[2]);

    struct thread_message message = {
        .header = {.kind = MESSAGE_SIGNAL, .flags = classify_signal(signal, &origin)},
        .value = signal,
    };
    locate(thread, false, &message);
    if (signal == SIGSEGV && origin.code > 0 && origin.address == message.pointer)
        message.header.flags |= FLAG_NOT_CODE;
    thread->signal = signal;
    thread->signal_flags = message.header.flags;
    if (handler > SIG_IGN) {
        thread->signal = 0;
        thread->probe_pointer = 0;
        thread->undelivered_pointer = message.pointer;
        send(thread, &message);
    }
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context __attribute__((unused)))
{
    struct thread_state *thread = current_thread();
    if (!thread)
        return 0;
    __u64 key = bpf_get_current_task();
    struct task_struct *task = (struct task_struct *)key;
    struct thread_message message = {.header.kind = MESSAGE_END,
                                     .value = BPF_CORE_READ(task, exit_code)};
    if (thread->signal && thread->signal == (message.value & 0x7f))
        message.header.flags = thread->signal_flags | FLAG_SIGNALLED;
    locate(thread, true, &message);
    if (thread->signal == SIGSEGV && thread->undelivered_pointer == message.pointer)
        message.header.flags |= FLAG_UNDELIVERED;
    send(thread, &message);
    bpf_map_delete_elem(&threads, &key);
    return 0;
}

static __always_inline void report_signal_return(struct thread_state *thread)
{
    thread->probe_pointer = thread->undelivered_pointer = 0;
    struct thread_message message = {.header.kind = MESSAGE_SIGNAL_RETURN};
    locate(thread, false, &message);
    send(thread, &message);
}

static __always_inline void report_refusal(struct thread_state *thread, __u64 path)
{
    struct shared_state *shared = get_state();
    struct refusal_message message = {.header.kind = MESSAGE_REFUSAL};
    if (shared &&
        bpf_probe_read_user_str(message.path, sizeof(message.path), (const char *)path) > 0)
        send_message(shared, thread, &message.header, sizeof(message), 0);
}

static __always_inline void report_refusals(struct thread_state *thread, long number,
                                            const struct pt_regs *registers)
{
    bool renames_at = number == __NR_renameat || number == __NR_renameat2;
    if (number == __NR_unlink || number == __NR_rename || number == __NR_open ||
        number == __NR_creat || number == __NR_truncate || number == __NR_chmod)
        report_refusal(thread, registers->rdi);
    if (number == __NR_unlinkat || number == __NR_rename || number == __NR_openat ||
        number == __NR_fchmodat || renames_at)
        report_refusal(thread, registers->rsi);
    if (renames_at)
        report_refusal(thread, registers->r10);
}

static __always_inline void report_munmap(struct thread_state *thread,
                                          const struct pt_regs *registers)
{
    struct shared_state *shared = get_state();
    struct thread_message message = {
        .header.kind = MESSAGE_UNMAP, .pointer = registers->rdi, .value = registers->rsi};
    if (shared && shared->reports_unmaps)
        send_message(shared, thread, &message.header, sizeof(message), BPF_RB_NO_WAKEUP);
}

/* Every system call on the machine passes here, so it is attached only where it is needed. */
SEC("tp_btf/sys_exit")
int on_system_exit(const __u64 *arguments)
{
    const struct pt_regs *registers = (const void *)arguments[0];
    long result = (long)arguments[1], number = (long)registers->orig_rax;
    /* Only sigreturn leaves no system call number in the registers. */
    bool is_signal_return = number == -1;
    bool is_mapping = (number == __NR_mmap || number == __NR_munmap) && result >= 0;
    if (!is_signal_return && !is_mapping && result != -EBUSY && result != -EROFS)
        return 0;
    struct thread_state *thread = current_thread();
    if (!thread || thread->is_dormant)
        return 0;
    if (is_signal_return)
        report_signal_return(thread);
    else if (!is_mapping)
        report_refusals(thread, number, registers);
    else if (number == __NR_mmap)
        report_mmap(thread, registers, (__u64)result);
    else
        report_munmap(thread, registers);
    return 0;
}
