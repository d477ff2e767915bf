/* For the hooks: telling user space which files a thread maps as code. */
#pragma once

#include "common.h"
#include "kernel_types.h"

#include <bpf/bpf_core_read.h>

#define PROT_EXEC 4
#define MAP_ANONYMOUS 0x20
#define LOCK_ATTEMPTS 16

static __always_inline void report_file(struct thread_state *thread, struct file *file,
                                        struct map_message *message)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
    message->inode = BPF_CORE_READ(inode, i_ino);
    message->file_size = BPF_CORE_READ(inode, i_size);
    message->device = BPF_CORE_READ(inode, i_sb, s_dev);
    message->folder_inode = BPF_CORE_READ(entry, d_parent, d_inode, i_ino);
    bpf_probe_read_kernel_str(message->name, sizeof(message->name),
                              BPF_CORE_READ(entry, d_name.name));
    struct shared_state *shared = get_state();
    if (shared)
        send_message(shared, thread, &message->header, sizeof(*message), BPF_RB_NO_WAKEUP);
}

static long take_file(struct task_struct *task __attribute__((unused)), struct vm_area_struct *area,
                      __u64 *file)
{
    *file = (__u64)BPF_CORE_READ(area, vm_file);
    return 0;
}

/* At the end of an exec: the program, and the dynamic loader in which the thread will start. */
static __always_inline void report_exec_mappings(struct thread_state *thread, __u64 entry)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct file *program = BPF_CORE_READ(task, mm, exe_file);
    struct map_message message = {.header.kind = MESSAGE_PROGRAM,
                                  .start = BPF_CORE_READ(task, mm, start_code)};
    report_file(thread, program, &message);

    /* The look-up only tries the lock of the address space, which attaching a probe takes. */
    __u64 loader = 0;
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++)
        if (bpf_find_vma(task, entry, take_file, &loader, 0) == 0)
            break;
    message.header = (struct message_header){.kind = MESSAGE_LOADER};
    message.start = entry;
    report_file(thread, (struct file *)loader, &message);
}

/* After an mmap() that gave `address`, with its arguments in `registers`. */
static __always_inline void report_mmap(struct thread_state *thread,
                                        const struct pt_regs *registers, __u64 address)
{
    if (!(registers->rdx & PROT_EXEC))
        return;
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct file *file = NULL;
    if (!(registers->r10 & MAP_ANONYMOUS))
        bpf_probe_read_kernel(&file, sizeof(file),
                              BPF_CORE_READ(task, files, fdt, fd) + (__u32)registers->r8);
    struct map_message message = {
        .header.kind = MESSAGE_MAP,
        .start = address,
        .size = registers->rsi,
        .offset = registers->r9,
    };
    report_file(thread, file, &message);
}
