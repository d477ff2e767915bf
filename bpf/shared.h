/* What the BPF programs and user space exchange. */
#pragma once

#include <linux/types.h>

#define THREADS_MAX 65536
#define NO_THREAD 0xffffffffU
#define NO_CONDITION 0xff

/* What a probe does with a hit. */
enum probe_action {
    ACTION_COUNT,
    ACTION_COUNT_AND_ASK, /* and ask user space to disarm the probe */
    ACTION_SEND,
};

/* The cookie of a probe. */
union cookie {
    __u64 value;
    struct {
        __u32 site;
        __u16 module;
        __u8 condition;
        __u8 awaited : 2;
        __u8 is_emulated : 1;
    };
};

/*
 * Disarming costs as much as a few hits, so the first hits ask for nothing. It is asked for again
 * because it holds for one address space, and only until that calls mprotect().
 */
#define FIRST_REQUEST_HITS 3
#define REQUEST_INTERVAL 16

struct site_hits {
    __u64 outcomes[2];
};

/* The one entry of a map that user space has mapped. */
struct shared_state {
    __u32 is_enabled;
    __u32 follows_children; /* and not only threads */
    __u32 adopts_dormant;
    __u32 reports_unmaps;
    __u32 pid_level; /* the depth of our pid namespace */
    __u64 next_thread;
    __u64 high_water; /* bytes in the event ring at which a target is stopped */
    __u64 stops;
    __u64 lost_events;
};

/* A traced thread, keyed by the address of its task, which an exec does not change. */
struct thread_state {
    __u32 id;
    __s32 pid;
    __u64 probe_pointer, probe_digest; /* at its latest hit */
    __u64 undelivered_pointer;         /* where a signal came, until its handler is seen to run */
    __u8 probe_is_emulated;
    __u8 is_dormant; /* still runs our code, before the command's exec */
    __u8 has_lost_events;
    __u8 signal, signal_flags; /* of its latest signal */
};

enum message_kind {
    MESSAGE_HIT,
    MESSAGE_START,
    MESSAGE_END,
    MESSAGE_EXEC,
    MESSAGE_SIGNAL,
    MESSAGE_SIGNAL_RETURN,
    MESSAGE_PROGRAM, /* after an exec; `start` is where its code begins */
    MESSAGE_LOADER,  /* the file in which the thread starts; `start` is its entry point */
    MESSAGE_MAP,
    MESSAGE_UNMAP,
    MESSAGE_UNFOLLOWED, /* a child of a process that was joined */
    MESSAGE_REFUSAL,    /* the thread could not change a file, as happens under a private copy */
};

enum message_flag {
    FLAG_AFTER_LOSS = 1 << 0,
    FLAG_TAKEN = 1 << 1,
    FLAG_IN_SYSTEM = 1 << 2,
    FLAG_FAULT = 1 << 3,
    FLAG_FIRED = 1 << 4,
    FLAG_NOT_CODE = 1 << 5,    /* the fetch of the instruction faulted */
    FLAG_SIGNALLED = 1 << 6,   /* this thread took the signal that killed its process */
    FLAG_UNDELIVERED = 1 << 7, /* the last signal's handler never ran, for lack of a stack */
};

struct message_header {
    __u32 thread;
    __u16 module;
    __u8 kind, flags;
};

struct hit_message {
    struct message_header header;
    __u64 stack;
    __u32 site;
};

struct thread_message {
    struct message_header header;
    __u64 pointer, stack;
    __u64 value; /* the parent thread, the wait status, the signal or the unmapped size */
    __s32 tid, pid;
};

/* Without a file, or if it could not be found out, `inode` is 0. */
struct map_message {
    struct message_header header;
    __u64 start, size, offset;
    __u64 inode, file_size, folder_inode;
    __u32 device;   /* in the kernel's own encoding */
    char name[204]; /* a longer one is cut */
};

struct refusal_message {
    struct message_header header;
    char path[384]; /* as the thread gave it; a longer one is cut */
};

/* A request to disarm; or a first hit, where those are all that the event ring holds. */
struct site_message {
    __u64 pointer;
    __u32 site, module, outcome;
    __s32 pid;
};
