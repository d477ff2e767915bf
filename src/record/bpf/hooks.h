/* The BPF programs that follow threads and signals. */
#pragma once

#include "base/array.h"
#include "record/bpf/keeper.h"

struct hooks {
    struct hooks_bpf *programs;
    ARRAY(struct bpf_link *) links;
};

/* Only with `watches_system_calls` do they report returns from signals, libraries and refusals. */
MUST_CHECK struct error *hooks_attach(struct hooks *hooks, const struct channel *channel,
                                      bool watches_system_calls);

/* Makes the threads of `pid` traced ones. */
MUST_CHECK struct error *hooks_adopt(const struct hooks *hooks, pid_t pid);

/* Detaching waits for the kernel, so the keeper gets the last reference to each link. */
MUST_CHECK struct error *hooks_hand_over(const struct hooks *hooks, struct keeper *keeper);

/* Whether the kernel skipped a hook because it was running on that CPU already. */
bool hooks_missed_events(const struct hooks *hooks);

void hooks_release(struct hooks *hooks);
