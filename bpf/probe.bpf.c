/* The one program behind every probe. Only the target maps the probed copies, so it filters nobody.
 */
#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "shared.h"

#define SIGSTOP 19

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct probe_settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct shared_state);
} state SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct last_probe);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} messages SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct site_hits);
} counters SEC(".maps");

static __always_inline __u32 thread_id(void)
{
    struct bpf_pidns_info ids = {0};
    if (!settings.namespace_inode)
        return (__u32)bpf_get_current_pid_tgid();
    bpf_get_ns_current_pid_tgid(settings.namespace_device, settings.namespace_inode, &ids,
                                sizeof(ids));
    return ids.pid;
}

static __always_inline struct last_probe *note_probe(const KERNEL_REGISTERS *registers,
                                                     union cookie cookie, __u32 thread)
{
    struct last_probe *last = bpf_map_lookup_elem(&threads, &thread);
    if (!last && thread) {
        struct last_probe none;
        __builtin_memset(&none, 0, sizeof(none));
        bpf_map_update_elem(&threads, &thread, &none, BPF_ANY);
        last = bpf_map_lookup_elem(&threads, &thread);
    }
    if (last) {
        last->pointer = POINTER_OF(registers);
        last->digest = DIGEST_REGISTERS(registers);
        last->is_emulated = cookie.is_emulated;
    }
    return last;
}

static __always_inline bool send(struct shared_state *shared, struct message *message, __u64 wakeup)
{
    bool is_lost = bpf_ringbuf_output(&messages, message, sizeof(*message), wakeup) != 0;
    if (is_lost)
        __sync_fetch_and_add(&shared->lost_messages, 1);
    return !is_lost;
}

/* A full ring drops messages and cannot block, so the thread stops for its tracer to empty it. */
static __always_inline void send_hit(struct shared_state *shared, struct last_probe *last,
                                     struct message *message)
{
    __u64 waiting = bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA);
    if (waiting >= settings.high_water && bpf_send_signal_thread(SIGSTOP) == 0)
        message->flags |= FLAG_HELD_BACK;
    if (last && last->has_lost_messages)
        message->flags |= FLAG_AFTER_LOSS;
    bool is_sent =
        send(shared, message,
             waiting >= settings.high_water / 2 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    if (last)
        last->has_lost_messages = !is_sent;
}

static __always_inline bool wants_disarming(union cookie cookie, const struct site_hits *hits)
{
    __u64 total = hits->outcomes[0] + hits->outcomes[1];
    bool is_waiting =
        (cookie.awaited & 1 && !hits->outcomes[0]) || (cookie.awaited & 2 && !hits->outcomes[1]);
    return total % REQUEST_INTERVAL == FIRST_REQUEST_HITS &&
           (!is_waiting || total >= settings.watch_budget);
}

SEC("uprobe")
int on_probe(KERNEL_REGISTERS *registers)
{
    __u32 key = 0;
    struct shared_state *shared = bpf_map_lookup_elem(&state, &key);
    if (!shared || !shared->is_enabled)
        return 0;
    union cookie cookie = {.value = bpf_get_attach_cookie(registers)};
    __u32 outcome = cookie.test == NO_CONDITION ? 0 : PASSES_TEST(registers, cookie.test);
    struct message message;
    __builtin_memset(&message, 0, sizeof(message));
    message.counter = key = cookie.counter;
    message.module = cookie.module;
    message.flags = outcome ? FLAG_TAKEN : 0;
    message.thread = thread_id();
    struct last_probe *last =
        settings.notes_last_probe ? note_probe(registers, cookie, message.thread) : NULL;
    if (settings.sends_hits) {
        message.address = STACK_OF(registers);
        send_hit(shared, last, &message);
        return 0;
    }

    struct site_hits *hits = bpf_map_lookup_elem(&counters, &key);
    if (!hits)
        return 0;
    __u64 before = __sync_fetch_and_add(&hits->outcomes[outcome & 1], 1);
    message.kind = MESSAGE_FIRST_HIT;
    if (settings.lists_first_hits && !before)
        send(shared, &message, BPF_RB_NO_WAKEUP);
    message.kind = MESSAGE_REQUEST;
    message.address = POINTER_OF(registers);
    if (settings.asks_to_disarm && wants_disarming(cookie, hits))
        bpf_ringbuf_output(&messages, &message, sizeof(message),
                           settings.lists_first_hits ? BPF_RB_FORCE_WAKEUP : 0);
    return 0;
}
