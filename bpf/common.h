/* The maps and helpers that the probe program and the hooks share. User space creates the maps. */
#pragma once

#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "shared.h"

#define SIGILL 4
#define SIGTRAP 5
#define SIGBUS 7
#define SIGFPE 8
#define SIGSEGV 11
#define SIGSTOP 19

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct shared_state);
} state SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u64);
    __type(value, struct thread_state);
} threads SEC(".maps");

/* The processes that were stopped because the event ring was filling up. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __s32);
    __type(value, __u8);
} stopped SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

static __always_inline struct shared_state *get_state(void)
{
    __u32 key = 0;
    return bpf_map_lookup_elem(&state, &key);
}

static __always_inline struct thread_state *current_thread(void)
{
    __u64 task = bpf_get_current_task();
    return bpf_map_lookup_elem(&threads, &task);
}

/* Tells a thread that is still at a probe from one that has come round to it again. */
static __always_inline __u64 digest_registers(const struct pt_regs *registers)
{
    return registers->rsp + registers->rax * 3 + registers->rbx * 5 + registers->rcx * 7 +
           registers->rdx * 11 + registers->rsi * 13 + registers->rdi * 17 + registers->rbp * 19 +
           registers->r12 * 23;
}

/* `header` starts a message of `size` bytes. A ring that is filling wakes its reader anyway. */
static __always_inline void send_message(struct shared_state *shared, struct thread_state *thread,
                                         struct message_header *header, __u64 size, __u64 wakeup)
{
    header->thread = thread->id;
    if (thread->has_lost_events)
        header->flags |= FLAG_AFTER_LOSS;
    if (bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >= shared->high_water / 2)
        wakeup = BPF_RB_FORCE_WAKEUP;
    thread->has_lost_events = bpf_ringbuf_output(&events, header, size, wakeup) != 0;
    if (thread->has_lost_events)
        __sync_fetch_and_add(&shared->lost_events, 1);
}
