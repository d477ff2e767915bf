/*
 * With an audit library, glibc sizes each thread's static storage before it loads the program's
 * libraries. Those with more than a little, such as jemalloc, then fail to load, unless a tunable
 * sets room aside.
 */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>

#include "inject/target/system_call.h"

#define TUNABLES "GLIBC_TUNABLES="
#define STORAGE_TUNABLE "glibc.rtld.optional_static_tls=0x"

enum {
    STORAGE_SPARE_BYTES = 1024,   /* fit without the tunable */
    STORAGE_OPTIONAL_BYTES = 512, /* its default, which dlopen() counts on */
    STORAGE_DIGITS = 8,
};

static inline uint64_t thread_storage_size(const char *library)
{
    static volatile Elf64_Ehdr header;
    static volatile Elf64_Phdr segment;
    uint64_t size = 0;
    long file = system_call(SYS_open, (long)library, O_RDONLY | O_CLOEXEC, 0, 0);
    if (file < 0)
        return 0;
    if (system_call(SYS_pread64, file, (long)&header, sizeof(header), 0) == sizeof(header) &&
        header.e_machine == EM_X86_64)
        for (uint64_t index = 0; index < header.e_phnum; index++)
            if (system_call(SYS_pread64, file, (long)&segment, sizeof(segment),
                            (long)(header.e_phoff + index * sizeof(segment))) == sizeof(segment) &&
                segment.p_type == PT_TLS)
                size = segment.p_memsz + segment.p_align;
    system_call(SYS_close, file, 0, 0, 0);
    return size;
}

/* What follows `prefix` in `text`, or null. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return 0;
    return text;
}

/* The last setting counts. */
static inline uint64_t reserved_storage(const char *tunables)
{
    uint64_t size = 0;
    for (; *tunables; tunables++) {
        const char *digit = after_prefix(tunables, STORAGE_TUNABLE);
        for (size = digit ? 0 : size; digit && *digit && *digit != ':'; digit++)
            size = size * 16 + (*digit & 15) + (*digit > '9' ? 9 : 0);
    }
    return size;
}

/* Gives the new end, or null if there is no room. */
static inline volatile char *append(volatile char *at, const volatile char *limit, const char *text)
{
    for (; at && *text; at = at < limit ? at + 1 : 0)
        *at = *text++;
    return at;
}

/* An environment that sets `size` bytes aside; or null if this one does, or none can be made. */
static inline char **thread_storage_reserve(char **environment, uint64_t size)
{
    static char *volatile copy[4096];
    static char setting[4096];
    if (size <= STORAGE_SPARE_BYTES || size > INT32_MAX)
        return 0;
    const char *tunables = "";
    unsigned count = 0;
    for (; *environment && count < sizeof(copy) / sizeof(*copy) - 2; environment++) {
        if (after_prefix(*environment, TUNABLES))
            tunables = after_prefix(*environment, TUNABLES);
        else
            copy[count++] = *environment;
    }
    if (*environment || size <= reserved_storage(tunables))
        return 0;

    const char *limit = setting + sizeof(setting) - STORAGE_DIGITS - 1;
    volatile char *at = append(append(setting, limit, TUNABLES), limit, tunables);
    at = append(append(at, limit, *tunables ? ":" : ""), limit, STORAGE_TUNABLE);
    if (!at)
        return 0;
    size += STORAGE_SPARE_BYTES + STORAGE_OPTIONAL_BYTES;
    for (int digit = STORAGE_DIGITS; digit-- > 0;)
        *at++ = "0123456789abcdef"[size >> 4 * digit & 15];
    *at = 0;
    copy[count++] = setting;
    copy[count] = 0;
    return (char **)copy;
}
