/*
 * The few instructions at which the supervisor itself puts a breakpoint, on every engine. Stopping
 * at each system call would be slow and a seccomp filter would be for ever, so a hook tells it that
 * a call of interest is coming.
 */
#pragma once

#include "arch/machine.h"
#include "binary/binary.h"

/* For `call`: the function that a dynamic loader calls, for debuggers, as libraries come and go. */
#define HOOK_LOADER UINT32_MAX

struct hook {
    uint64_t offset; /* in the file */
    uint32_t call;   /* the number of the system call that the instruction loads, or HOOK_LOADER */
    code_unit unit;  /* that the breakpoint replaces */
    bool has_arguments; /* the call comes next, so they are in their registers */
};

typedef ARRAY(struct hook) hook_array;

/* What the engines need to hear of. */
enum hook_need {
    HOOKS_FOR_BREAKPOINTS = 1 << 0, /* that a process becomes undumpable */
    HOOKS_FOR_DETOURS = 1 << 1,     /* that it maps or may change code, or takes their register */
    HOOKS_FOR_UPROBES = 1 << 2,     /* that it may change code */
    HOOKS_ON_CHANGES = HOOKS_FOR_DETOURS | HOOKS_FOR_UPROBES,
};

/* Whether it is planted only where the target may need it. */
bool hook_is_optional(const struct hook *hook);

bool path_is_c_library(const char *path);

/* Adds the hooks on system calls in `size` bytes of code, which lie at `offset` of `path`. */
MUST_CHECK struct error *hooks_find_calls(const uint8_t *code, size_t size, uint64_t offset,
                                          const char *path, unsigned needs, hook_array *hooks);

/* Whether detours are needed, and the code may take their register in a way that has no hook. */
bool hooks_find_rival(const uint8_t *code, size_t size, unsigned needs);

/* Whether a module looks for its own mapping, as V8 does to map part of its file a second time. */
bool hooks_may_map_itself(const struct binary *module);

/* Whether a module may write to its code through /proc, which no hook would see. */
bool hooks_may_miss_changes(const struct binary *module);

/* Whether a program has nothing but the C library, and no way to reach a hook in it. */
bool hooks_are_needless(const struct binary *program);

/* Adds the loader's hook, if the file has one. */
MUST_CHECK struct error *hooks_find_loader(const struct binary *binary, hook_array *hooks);
