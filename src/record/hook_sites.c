/* Searches a file's code for hooks. */
#include "record/hook_sites.h"

#include <string.h>
#include <sys/syscall.h>

#include "arch/relocator.h"
#include "base/file.h"
#include "base/search.h"
#include "binary/dynamic.h"
#include "binary/symbols.h"

/* glibc and musl agree on it. */
#define LOADER_HOOK_NAME "_dl_debug_state"

static struct error *find_call(const uint8_t *code, size_t size, uint64_t offset, uint32_t number,
                               hook_array *hooks)
{
    for (const uint8_t *at = code; (at = machine_find_call(at, size - (size_t)(at - code), number));
         at++) {
        size_t next = (size_t)(at - code) + CALL_NUMBER_SIZE,
               length = sizeof(SYSTEM_CALL_BYTES) - 1;
        bool is_next = next + length <= size && memcmp(code + next, SYSTEM_CALL_BYTES, length) == 0;
        TRY(ARRAY_PUSH(*hooks, (struct hook){offset + (uint64_t)(at - code), number,
                                             code_unit_at(at), is_next}));
    }
    return NULL;
}

bool hook_is_optional(const struct hook *hook)
{
    return hook->call == SYS_mprotect || hook->call == SYS_mmap ||
           hook->call == relocator_rival_call();
}

bool path_is_c_library(const char *path)
{
    const char *name = path_file_name(path);
    return strncmp(name, "libc.so", 7) == 0 || strncmp(name, "libc-", 5) == 0 ||
           strncmp(name, "ld-musl", 7) == 0;
}

struct error *hooks_find_calls(const uint8_t *code, size_t size, uint64_t offset, const char *path,
                               unsigned needs, hook_array *hooks)
{
    uint32_t before = hooks->count;
    TRY(find_call(code, size, offset, SYS_ptrace, hooks));
    /* Code with a ptrace() of its own, as a sanitizer has, starts its tracer with CLONE_UNTRACED.
     */
    if (hooks->count > before && !path_is_c_library(path))
        TRY(find_call(code, size, offset, SYS_clone, hooks));
    /* The loader makes these calls at each start, for ends of its own. */
    if (strncmp(path_file_name(path), "ld-linux", 8) == 0)
        needs &= ~HOOKS_ON_CHANGES;
    if (needs & HOOKS_ON_CHANGES)
        TRY(find_call(code, size, offset, SYS_mprotect, hooks));
    if (needs & HOOKS_FOR_DETOURS) {
        TRY(find_call(code, size, offset, SYS_mmap, hooks));
        TRY(find_call(code, size, offset, relocator_rival_call(), hooks));
    }
    return needs & HOOKS_FOR_BREAKPOINTS ? find_call(code, size, offset, SYS_prctl, hooks) : NULL;
}

bool hooks_find_rival(const uint8_t *code, size_t size, unsigned needs)
{
    return needs & HOOKS_FOR_DETOURS && relocator_finds_rival(code, size);
}

bool hooks_may_map_itself(const struct binary *module)
{
    static const uint8_t path[] = "/proc/self/maps";
    return !path_is_c_library(module->path) &&
           search_bytes(module->bytes, module->size, path, sizeof(path) - 1) != NULL;
}

bool hooks_may_miss_changes(const struct binary *module)
{
    static const uint8_t path[] = "/proc/self/mem";
    return search_bytes(module->bytes, module->size, path, sizeof(path) - 1) != NULL;
}

bool hooks_are_needless(const struct binary *program)
{
    static const char *const ways[] = {"ptrace", "dl", "mprotect", "arch_prctl", NULL};
    const char *name;
    for (unsigned index = 0; (name = dynamic_needed(program, index)); index++)
        if (!path_is_c_library(name) && strncmp(name, "libm.so", 7) != 0)
            return false;
    return program->interpreter && !dynamic_imports_any(program, ways);
}

struct error *hooks_find_loader(const struct binary *binary, hook_array *hooks)
{
    if (binary->interpreter ||
        !memmem(binary->bytes, binary->size, LOADER_HOOK_NAME, sizeof(LOADER_HOOK_NAME)))
        return NULL;
    AUTO_FREE symbol_array symbols = {0};
    TRY(symbols_read(binary, &symbols));
    const struct symbol *symbol = symbols_named(&symbols, LOADER_HOOK_NAME);
    size_t available;
    const uint8_t *code = symbol ? binary_bytes_at(binary, symbol->address, &available) : NULL;
    const uint8_t *end = code ? machine_find_lone_return(code, available) : NULL;
    return end ? ARRAY_PUSH(*hooks, (struct hook){(uint64_t)(end - binary->bytes), HOOK_LOADER,
                                                  code_unit_at(end), false})
               : NULL;
}
