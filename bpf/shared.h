/* What the BPF program and user space exchange. */
#pragma once

#include <linux/types.h>

/*
 * The host's file defines, for the kernel's registers and for those of ptrace:
 *   KERNEL_REGISTERS      the type that the program is given
 *   POINTER_OF, STACK_OF
 *   PASSES_TEST           whether a branch is taken: see machine_branch_test()
 *   DIGEST_REGISTERS      tells a thread that is still at a probe from one that has come round
 * again
 */
#include "aarch64.h"
#include "x86_64.h"

#define NO_CONDITION 0xff

/* The cookie of a probe. */
union cookie {
    __u64 value;
    struct {
        __u32 counter; /* among those of the program's instance */
        __u16 module;
        __u16 test : 13; /* of a branch, or NO_CONDITION */
        __u16 awaited : 2;
        __u16 is_emulated : 1;
    };
};

/*
 * Asking costs as much as a few hits, so the first hits do not. It is repeated because a process
 * may have breakpoints of its own, in pages that were written.
 */
#define FIRST_REQUEST_HITS 3
#define REQUEST_INTERVAL 16

struct site_hits {
    __u64 outcomes[2];
};

/* Fixed when the program is loaded. */
struct probe_settings {
    __u64 namespace_device, namespace_inode; /* of our pid namespace, unless it is the first */
    __u64 high_water;                        /* bytes in the ring at which a thread is held back */
    __u64 watch_budget;
    __u8 sends_hits; /* every hit is a message, and no counter is kept */
    __u8 lists_first_hits;
    __u8 asks_to_disarm;
    __u8 notes_last_probe;
};

/* The one entry of a map that user space has mapped. */
struct shared_state {
    __u64 is_enabled;
    __u64 lost_messages;
};

/* A thread's latest hit. */
struct last_probe {
    __u64 pointer, digest;
    __u8 is_emulated;
    __u8 has_lost_messages;
};

enum message_kind {
    MESSAGE_HIT,
    MESSAGE_FIRST_HIT, /* a counter has left 0 */
    MESSAGE_REQUEST,   /* to disarm a probe */
};

enum message_flag {
    FLAG_AFTER_LOSS = 1 << 0,
    FLAG_TAKEN = 1 << 1,
    FLAG_HELD_BACK = 1 << 2, /* the thread was sent SIGSTOP */
};

struct message {
    __u64 address; /* the stack pointer for a hit, and the probe's address for a request */
    __u32 counter;
    __u32
        thread; /* its id in our pid namespace, or 0 if it is in another and we are not the first */
    __u16 module;
    __u8 kind, flags;
};
