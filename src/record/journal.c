/* Linked lists in one shared mapping, which only grows. */
#include "record/journal.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    JOURNAL_SIZE = 256 << 20
};

struct journal {
    uint64_t heap_slack;
    struct journal_rules rules;
    uint32_t used;
    journal_link root;
};

struct journal_entry {
    journal_link next;
    uint32_t size;
    uint64_t bytes[];
};

struct error *journal_new(uint64_t heap_slack, struct journal **result)
{
    struct journal *journal = mmap(NULL, JOURNAL_SIZE, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (journal == MAP_FAILED)
        return error_errno(
            "cannot reserve memory for repeatable runs, which --no-replay turns off");
    *journal = (struct journal){.heap_slack = heap_slack, .used = sizeof(*journal)};
    *result = journal;
    return NULL;
}

void journal_free(struct journal *journal)
{
    if (journal)
        munmap(journal, JOURNAL_SIZE);
}

struct journal_rules *journal_rules(struct journal *journal)
{
    return &journal->rules;
}

uint64_t journal_heap_slack(const struct journal *journal)
{
    return journal->heap_slack;
}

journal_link *journal_root(struct journal *journal)
{
    return &journal->root;
}

void *journal_next(struct journal *journal, journal_link **cursor, const void *bytes, size_t *size)
{
    struct journal_entry *entry = (void *)((char *)journal + (**cursor ?: journal->used));
    if (!**cursor) {
        size_t room = sizeof(*entry) + roundup(*size, sizeof(*entry->bytes));
        if (room > JOURNAL_SIZE - journal->used)
            return NULL;
        entry->size = (uint32_t)*size;
        memcpy(entry->bytes, bytes, *size);
        **cursor = journal->used;
        journal->used += (uint32_t)room;
    }
    *cursor = &entry->next;
    *size = MIN(*size, entry->size);
    return entry->bytes;
}
