/* Each thread's waiting events form a linked list in one shared array. */
#include "store/batch.h"

/* Makes `latest_run` the thread's, and links it to the event that is about to be added. */
static struct error *extend_run(struct batch *batch, uint32_t thread)
{
    uint32_t added = batch->events.count;
    if (!added || batch->runs.items[batch->latest_run].thread != thread) {
        uint32_t found = map_get(&batch->run_of_thread, thread);
        batch->latest_run = found == NO_ID ? batch->runs.count : found;
        if (found == NO_ID) {
            TRY(ARRAY_PUSH(batch->runs, (struct waiting_run){thread, added, added}));
            return map_put(&batch->run_of_thread, thread, batch->latest_run);
        }
    }
    struct waiting_run *run = &batch->runs.items[batch->latest_run];
    batch->events.items[run->last].next = added;
    run->last = added;
    return NULL;
}

static bool is_first_thread(struct batch *batch, uint32_t thread)
{
    if (!batch->count) {
        batch->first_thread = thread;
        batch->encoded.size = 0;
        run_encoder_start(&batch->encoder, &batch->encoded);
    }
    return thread == batch->first_thread;
}

static struct error *enqueue(struct batch *batch, const struct event *event)
{
    struct waiting_event waiting = {event->module, event->block, NO_ID};
    if (event->kind != EVENT_BLOCK) {
        waiting = (struct waiting_event){NO_ID, batch->others.count, NO_ID};
        TRY(ARRAY_PUSH(batch->others, *event));
    }
    TRY(ARRAY_RESERVE(batch->events, 1));
    TRY(extend_run(batch, event->thread));
    batch->events.items[batch->events.count++] = waiting;
    return NULL;
}

struct error *batch_add(struct batch *batch, const struct event *event)
{
    if (!is_first_thread(batch, event->thread))
        TRY(enqueue(batch, event));
    else if (event->kind == EVENT_BLOCK)
        run_encode_block(&batch->encoder, event->module, event->block);
    else
        run_encode_other(&batch->encoder, event);
    batch->count++;
    return NULL;
}

struct error *batch_add_blocks(struct batch *batch, const struct block_run *run)
{
    if (is_first_thread(batch, run->thread)) {
        run_encode_blocks(&batch->encoder, run);
        batch->count += run->count + run->stack_count;
        return NULL;
    }
    for (uint32_t index = 0, sample = 0; index < run->count; index++) {
        if (sample < run->stack_count && run->stacks[sample].index == index)
            TRY(batch_add(batch, &(struct event){EVENT_STACK_DEPTH, run->thread,
                                                 .value = (int64_t)run->stacks[sample++].value}));
        TRY(batch_add(batch, &(struct event){EVENT_BLOCK, run->thread, run->module,
                                             .block = run->blocks[index]}));
    }
    return NULL;
}

static void encode_run(struct batch *batch, const struct waiting_run *run)
{
    run_encoder_start(&batch->encoder, &batch->encoded);
    for (uint32_t at = run->first; at != NO_ID; at = batch->events.items[at].next) {
        const struct waiting_event *event = &batch->events.items[at];
        if (event->module == NO_ID)
            run_encode_other(&batch->encoder, &batch->others.items[event->block]);
        else
            run_encode_block(&batch->encoder, event->module, event->block);
    }
    run_encoder_end(&batch->encoder);
}

struct error *batch_write(struct batch *batch, struct chunk_writer *writer)
{
    if (!batch->count)
        return NULL;
    run_encoder_end(&batch->encoder);
    put_uleb(&writer->contents, batch->runs.count + 1ULL);
    int64_t previous = batch->first_thread;
    put_sleb(&writer->contents, previous);
    put_uleb(&writer->contents, batch->encoded.size);
    ARRAY_FOR(run, batch->runs) {
        size_t start = batch->encoded.size;
        encode_run(batch, run);
        put_sleb(&writer->contents, run->thread - previous);
        put_uleb(&writer->contents, batch->encoded.size - start);
        previous = run->thread;
    }
    batch->count = batch->events.count = batch->others.count = batch->runs.count = 0;
    map_free(&batch->run_of_thread);
    TRY(buffer_check(&batch->encoded));
    TRY(chunk_write(writer, TAG_THREADS));
    put_bytes(&writer->contents, batch->encoded.bytes, batch->encoded.size);
    return chunk_write(writer, TAG_EVENTS);
}

void batch_free(struct batch *batch)
{
    ARRAY_FREE(batch->events);
    ARRAY_FREE(batch->others);
    ARRAY_FREE(batch->runs);
    map_free(&batch->run_of_thread);
    buffer_free(&batch->encoded);
}
