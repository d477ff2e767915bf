/* Walks the code as BTS directs: a record for each branch taken, and none for those that are not.
 */
#include "hwtrace/formats.h"
#include "hwtrace/walker.h"

enum {
    BTS_RECORD_SIZE = 24,
    READ_SIZE = BTS_RECORD_SIZE << 13,
};

/* Stands for a place where the thread left the program that the trace does not give. */
#define SOMEWHERE 0

static bool is_transfer_at(const struct walker *walker, uint64_t address)
{
    const struct code_run *run = walker_run(walker);
    return run->transfer != TRANSFER_NONE &&
           run_end(run) - run->last_size + walker->range.bias == address;
}

/* Goes on, taking no branch, to the run that holds `address` or that must transfer control. */
static struct error *fall_towards(struct walker *walker, uint64_t address)
{
    while (walker->state == WALKER_RUNNING && !walker_is_before(walker, address)) {
        const struct code_run *run = walker_run(walker);
        /* A call to the next instruction may go unreported. */
        bool goes_on = run->transfer == TRANSFER_JUMP && run->target == run_end(run);
        if (run->barrier ||
            (run->transfer != TRANSFER_NONE && run->transfer != TRANSFER_BRANCH && !goes_on))
            break;
        TRY(walker_pass(walker,
                        run->transfer == TRANSFER_BRANCH ? RUN_EXIT_NOT_TAKEN : RUN_EXIT_PLAIN));
        TRY(walker_follow(walker, false));
    }
    return NULL;
}

static struct error *interrupt_at(struct walker *walker, uint64_t address)
{
    TRY(walker_advance_to(walker, address));
    if (walker->state == WALKER_RUNNING)
        walker_interrupt(walker);
    return NULL;
}

/*
 * With user-only tracing, entering the kernel leaves no record. The thread made a system call, or
 * was interrupted at the place that it comes back to. Otherwise it is not known how far it got.
 */
static struct error *leave_unrecorded(struct walker *walker, uint64_t return_address,
                                      const char *cause)
{
    TRY(fall_towards(walker, return_address));
    if (walker->state != WALKER_RUNNING)
        return NULL;
    if (walker_is_before(walker, return_address))
        return interrupt_at(walker, return_address);
    return walker_run(walker)->transfer == TRANSFER_FAR ? walker_leave(walker)
                                                        : walker_doubt(walker, cause);
}

static struct error *follow_branch(struct walker *walker, uint64_t from, uint64_t to)
{
    TRY(fall_towards(walker, from));
    if (walker->state != WALKER_RUNNING)
        return NULL;
    const struct code_run *run = walker_run(walker);
    if (!walker_is_before(walker, from))
        return walker_mismatch(walker);
    if (is_transfer_at(walker, from) && run->transfer == TRANSFER_FAR)
        return walker_leave(walker);
    bool is_direct = run->transfer <= TRANSFER_BRANCH;
    bool fits = is_transfer_at(walker, from) &&
                (is_direct ? to == run->target + walker->range.bias
                           : to && is_kernel_address(to) == is_kernel_address(from));
    if (!fits)
        return !to || is_kernel_address(to) || !is_transfer_at(walker, from)
                   ? interrupt_at(walker, from)
                   : walker_mismatch(walker);
    TRY(walker_pass(walker, run->transfer == TRANSFER_BRANCH ? RUN_EXIT_TAKEN : RUN_EXIT_PLAIN));
    TRY(walker_confirm(walker, 0));
    return is_direct ? walker_follow(walker, true) : walker_move(walker, to, RUN_ENTRY_TRANSFER);
}

static struct error *follow_record(struct walker *walker, uint64_t from, uint64_t to)
{
    if (walker->state == WALKER_RUNNING) {
        bool is_from_outside =
            !from || (is_kernel_address(from) && !is_kernel_address(walker->range.start));
        TRY(is_from_outside
                ? leave_unrecorded(walker, to, "BTS does not say where a signal arrived")
                : follow_branch(walker, from, to));
        if (walker->state == WALKER_RUNNING)
            return NULL;
    }
    /* An entry into a kernel that is not traced is no gap. */
    bool is_untraced = is_kernel_address(to) && walker->decoding->data->excludes_kernel;
    return to && !is_untraced ? walker_resume(walker, to) : NULL;
}

static struct error *follow_piece(struct walker *walker, const struct perf_piece *piece)
{
    struct decoding *decoding = walker->decoding;
    AUTO_FREE struct buffer bytes = {0};
    if (piece->follows_loss)
        TRY(walker_lose(walker, perf_loss_cause(decoding->data)));
    for (uint64_t done = 0; done < piece->size; done += bytes.size) {
        bytes.size = 0;
        TRY(perf_data_read(decoding->data, piece->file_offset + done,
                           piece->size - done < READ_SIZE ? piece->size - done : READ_SIZE,
                           &bytes));
        progress_add(&decoding->progress, bytes.size);
        for (struct reader reader = reader_of(bytes.bytes, bytes.size);
             reader_left(&reader) >= BTS_RECORD_SIZE;) {
            uint64_t from = read_u64(&reader), to = read_u64(&reader);
            read_u64(&reader); /* flags */
            if (!from && !to)  /* padding */
                continue;
            decoding->path.witness->packets.bts_records++;
            TRY(follow_record(walker, from, to));
        }
    }
    return NULL;
}

static struct error *follow_stream(struct decoding *decoding, uint32_t stream)
{
    CLEANUP(walker_free) struct walker walker = walker_of(decoding, stream);
    static const char early_end[] = "the trace ends while the program runs";
    TRY(walker_take_turn(&walker));
    ARRAY_FOR(piece, decoding->data->streams.items[stream].pieces)
        TRY(follow_piece(&walker, piece));
    if (walker.state != WALKER_RUNNING)
        return NULL;
    return decoding->tasks.tasks.items[walker.task].has_exited
               ? leave_unrecorded(&walker, SOMEWHERE, early_end)
               : walker_lose(&walker, early_end);
}

struct error *bts_decode(struct decoding *decoding)
{
    for (uint32_t stream = 0; stream < decoding->data->streams.count; stream++)
        TRY(follow_stream(decoding, stream));
    return NULL;
}
