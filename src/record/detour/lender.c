/* The engine's file, and mapping parts of it into a process. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "record/detour/state.h"

enum {
    /* Of a limit on a process's address space, one mapping of ours may take this part. */
    ADDRESS_SPACE_SHARE = 8,
};

struct error *detours_extend_file(struct detours *detours, uint64_t size, uint64_t *offset)
{
    *offset = detours->file_size;
    uint64_t end = *offset + roundup(size, (uint64_t)getpagesize());
    if (ftruncate(detours->file, (off_t)end) < 0)
        return error_errno("cannot make room for counters and copies of its code");
    detours->file_size = end;
    return NULL;
}

static struct error *begin(struct lender *lender)
{
    return lender->remote.is_open
               ? NULL
               : supervisor_begin_calls(lender->supervisor, lender->thread, &lender->remote);
}

void lender_end(struct lender *lender)
{
    remote_file_close(&lender->file);
    remote_end(&lender->remote);
}

struct error *lender_unmap(struct lender *lender, uint64_t start, uint64_t size)
{
    int64_t result;
    TRY(begin(lender));
    return REMOTE_CALL(&lender->remote, &result, munmap, start, size);
}

/* Hooks are written into the copies, so those are private. */
struct error *lender_map(struct lender *lender, bool is_code, uint64_t start, uint64_t size,
                         uint64_t offset, int64_t *result)
{
    struct rlimit limit;
    if (prlimit(lender->thread->process->pid, RLIMIT_AS, NULL, &limit) == 0 &&
        size > limit.rlim_cur / ADDRESS_SPACE_SHARE)
        return error_new(ERROR_UNSUPPORTED, "the process has a tight limit on its address space");
    TRY(begin(lender));
    if (!lender->file.count)
        TRY(remote_file_pass(&lender->remote, lender->supervisor->detours->file, &lender->file));
    return REMOTE_CALL(&lender->remote, result, mmap, start, size,
                       PROT_READ | (is_code ? PROT_EXEC : PROT_WRITE),
                       is_code ? MAP_PRIVATE | MAP_FIXED_NOREPLACE : MAP_SHARED | MAP_NORESERVE,
                       lender->file.descriptors[lender->file.count - 1], offset);
}
