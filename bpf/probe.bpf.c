/* The one program behind every probe. It is loaded once for each module, with its own counters. */
#include "common.h"

const volatile enum probe_action action;
const volatile bool follows_threads; /* ignore threads that the hooks do not know */
const volatile bool lists_first_hits;
const volatile __u64 watch_budget;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct site_hits);
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} requests SEC(".maps");

/* The x86 condition codes come in pairs, of which the odd one is the negation. */
static __always_inline __u32 is_taken(__u32 condition, __u64 flags)
{
    __u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    __u32 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    __u32 truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                   parity << 5 | less << 6 | (less | zero) << 7;
    return (truths >> (condition >> 1 & 7) ^ condition) & 1;
}

/* A full ring drops events and cannot block, so the process waits until user space resumes it. */
static __always_inline void hold_back(struct shared_state *shared, __s32 pid)
{
    /* Listed before the signal, or else not sent; and after it, in case a resume came between. */
    __u8 listed = 1;
    if (bpf_map_update_elem(&stopped, &pid, &listed, BPF_ANY) || bpf_send_signal(SIGSTOP))
        return;
    bpf_map_update_elem(&stopped, &pid, &listed, BPF_ANY);
    __sync_fetch_and_add(&shared->stops, 1);
}

static __always_inline void send_hit(struct shared_state *shared, struct thread_state *thread,
                                     union cookie cookie, __u32 outcome, __u64 stack)
{
    struct hit_message message;
    __builtin_memset(&message, 0, sizeof(message));
    message.header.kind = MESSAGE_HIT;
    message.header.module = cookie.module;
    message.header.flags = outcome ? FLAG_TAKEN : 0;
    message.site = cookie.site;
    message.stack = stack;
    bool is_filling = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >= shared->high_water;
    if (is_filling && shared->is_enabled)
        hold_back(shared, thread->pid);
    send_message(shared, thread, &message.header, sizeof(message), BPF_RB_NO_WAKEUP);
}

static __always_inline bool wants_disarming(union cookie cookie, const struct site_hits *hits)
{
    __u64 total = hits->outcomes[0] + hits->outcomes[1];
    bool is_waiting =
        (cookie.awaited & 1 && !hits->outcomes[0]) || (cookie.awaited & 2 && !hits->outcomes[1]);
    return total % REQUEST_INTERVAL == FIRST_REQUEST_HITS && (!is_waiting || total >= watch_budget);
}

SEC("uprobe")
int on_probe(struct pt_regs *registers)
{
    struct shared_state *shared = get_state();
    struct thread_state *thread = follows_threads ? current_thread() : NULL;
    if (!shared || !shared->is_enabled || (follows_threads && (!thread || thread->is_dormant)))
        return 0;
    union cookie cookie = {.value = bpf_get_attach_cookie(registers)};
    __u32 outcome =
        cookie.condition == NO_CONDITION ? 0 : is_taken(cookie.condition, registers->eflags);
    if (thread) {
        thread->probe_pointer = registers->rip;
        thread->probe_digest = digest_registers(registers);
        thread->probe_is_emulated = cookie.is_emulated;
        thread->undelivered_pointer = 0;
    }
    if (thread && action == ACTION_SEND) {
        send_hit(shared, thread, cookie, outcome, registers->rsp);
        return 0;
    }

    __u32 site = cookie.site;
    struct site_hits *hits = bpf_map_lookup_elem(&counters, &site);
    if (!hits)
        return 0;
    struct site_message message = {
        .pointer = registers->rip,
        .site = site,
        .module = cookie.module,
        .outcome = outcome,
        .pid = thread ? thread->pid : 0,
    };
    __u64 before = __sync_fetch_and_add(&hits->outcomes[outcome & 1], 1);
    if (lists_first_hits && !before &&
        bpf_ringbuf_output(&events, &message, sizeof(message), BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&shared->lost_events, 1);
    if (action == ACTION_COUNT_AND_ASK && wants_disarming(cookie, hits))
        bpf_ringbuf_output(&requests, &message, sizeof(message), 0);
    return 0;
}
