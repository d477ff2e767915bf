/* A run is a list of tokens: a count of predicted blocks, and the step that follows them. */
#include "store/event_codec.h"

/* The values are part of the file format. */
enum step {
    STEP_EARLIER, /* a block: the earlier successor */
    STEP_BLOCK,   /* a block, by its distance from the previous one */
    STEP_MODULE,  /* a block of another module, by module and id */
    STEP_OTHER,   /* another event by kind, or with the kind EVENT_BLOCK the end of the run */
    STEP_BITS = 2,
};

enum {
    EVENT_SIZE_MAX = 24, /* of a block or a depth, with its token */
};

static void predictor_restart(struct predictor *predictor)
{
    if (++predictor->run == 0) {
        memset(predictor->slots, 0, sizeof(predictor->slots));
        predictor->run = 1;
    }
    predictor->module = NO_ID;
    predictor->block = 0;
}

/* Until it is known better, a block is followed by the next one, or else the one after. */
static inline struct successors *successors_of(struct successors *slots, uint32_t run,
                                               uint32_t block)
{
    struct successors *slot = &slots[block % PREDICTOR_SLOTS];
    if (__builtin_expect(slot->run != run, false))
        *slot = (struct successors){run, block + 1, block + 2};
    return slot;
}

static inline struct successors *successors_of_last(struct predictor *predictor)
{
    return successors_of(predictor->slots, predictor->run, predictor->block);
}

static inline void learn(struct successors *successors, uint32_t block)
{
    successors->earlier = successors->latest;
    successors->latest = block;
}

void run_encoder_start(struct run_encoder *encoder, struct buffer *out)
{
    predictor_restart(&encoder->predictor);
    encoder->out = out;
    encoder->repeats = 0;
}

static void put_step(struct run_encoder *encoder, enum step step)
{
    put_uleb(encoder->out, encoder->repeats << STEP_BITS | step);
    encoder->repeats = 0;
}

static inline uint8_t *write_number(uint8_t *at, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *write_signed(uint8_t *at, int64_t value)
{
    for (; value > 0x3f || value < -0x40; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)(value & 0x7f);
    return at;
}

/* This loop bounds the speed of a trace, so it keeps its state in registers. */
void run_encode_blocks(struct run_encoder *encoder, const struct block_run *run)
{
    struct predictor *predictor = &encoder->predictor;
    struct successors *restrict slots = predictor->slots;
    uint8_t *restrict at =
        buffer_reserve(encoder->out, (size_t)(run->count + run->stack_count) * EVENT_SIZE_MAX);
    if (!at)
        return;
    const struct stack_sample *sample = run->stacks, *samples_end = sample + run->stack_count;
    const uint32_t *blocks = run->blocks, stamp = predictor->run;
    uint64_t repeats = encoder->repeats;
    uint32_t last = predictor->block;
    for (uint32_t index = 0; index < run->count;) {
        if (sample != samples_end && sample->index == index) {
            at = write_number(at, repeats << STEP_BITS | STEP_OTHER);
            at = write_number(at, EVENT_STACK_DEPTH);
            at = write_signed(at, (int64_t)sample++->value);
            repeats = 0;
        }
        if (run->module != predictor->module) {
            at = write_number(at, repeats << STEP_BITS | STEP_MODULE);
            at = write_number(at, predictor->module = run->module);
            at = write_number(at, last = blocks[index++]);
            repeats = 0;
        }
        for (uint32_t end = sample != samples_end ? sample->index : run->count; index < end;
             last = blocks[index++]) {
            uint32_t block = blocks[index];
            struct successors *successors = successors_of(slots, stamp, last);
            if (block == successors->latest) {
                repeats++;
                continue;
            }
            bool is_earlier = block == successors->earlier;
            at = write_number(at, repeats << STEP_BITS | (is_earlier ? STEP_EARLIER : STEP_BLOCK));
            if (!is_earlier)
                at = write_signed(at, (int64_t)block - last);
            learn(successors, block);
            repeats = 0;
        }
    }
    predictor->block = last;
    encoder->repeats = repeats;
    encoder->out->size = (size_t)(at - encoder->out->bytes);
}

void run_encode_block(struct run_encoder *encoder, uint32_t module, uint32_t block)
{
    struct stack_sample none;
    run_encode_blocks(encoder, &(struct block_run){0, module, &block, 1, &none, 0});
}

static bool uses_module(enum event_kind kind)
{
    return kind == EVENT_MODULE_LOAD || kind == EVENT_MODULE_UNLOAD;
}

static bool uses_value(enum event_kind kind)
{
    return kind == EVENT_THREAD_START || kind == EVENT_THREAD_END || kind == EVENT_SIGNAL_ENTER ||
           kind == EVENT_STACK_DEPTH;
}

void run_encode_other(struct run_encoder *encoder, const struct event *event)
{
    put_step(encoder, STEP_OTHER);
    put_uleb(encoder->out, event->kind);
    if (event->kind == EVENT_THREAD_START) {
        put_uleb(encoder->out, event->process);
        put_optional_id(encoder->out, event->parent);
    }
    if (uses_module(event->kind))
        put_uleb(encoder->out, event->module);
    if (uses_value(event->kind))
        put_sleb(encoder->out, event->value);
}

void run_encoder_end(struct run_encoder *encoder)
{
    put_step(encoder, STEP_OTHER);
    put_uleb(encoder->out, EVENT_BLOCK);
}

bool event_is_valid(const struct event *event, const struct recording *recording)
{
    if (event->thread >= TRACE_MAX_THREADS)
        return false;
    switch (event->kind) {
    case EVENT_BLOCK:
        return event->module < recording->modules.count &&
               event->block < recording->modules.items[event->module].graph->blocks.count;
    case EVENT_THREAD_START:
        return event->process < TRACE_MAX_THREADS &&
               (event->parent < TRACE_MAX_THREADS || event->parent == NO_ID);
    case EVENT_MODULE_LOAD:
    case EVENT_MODULE_UNLOAD:
        return event->module < recording->modules.count;
    case EVENT_SIGNAL_ENTER:
        return event->value >= 0 && event->value < SIGNAL_LIMIT;
    default:
        return event->kind < EVENT_KINDS;
    }
}

void run_decoder_start(struct run_decoder *decoder, const struct recording *recording,
                       uint32_t thread, struct reader in)
{
    predictor_restart(&decoder->predictor);
    decoder->recording = recording;
    decoder->in = in;
    decoder->thread = thread;
    decoder->block_count = decoder->repeats = 0;
    decoder->has_step = false;
}

static bool decode_other(struct run_decoder *decoder, struct event *event)
{
    struct reader *in = &decoder->in;
    *event = (struct event){.kind = read_below(in, EVENT_KINDS), .thread = decoder->thread};
    if (event->kind == EVENT_BLOCK)
        return false;
    if (event->kind == EVENT_THREAD_START) {
        event->process = read_below(in, NO_ID);
        event->parent = read_optional_id(in, NO_ID);
    }
    if (uses_module(event->kind))
        event->module = read_below(in, NO_ID);
    if (uses_value(event->kind))
        event->value = read_sleb(in);
    if (!event_is_valid(event, decoder->recording))
        reader_fail(in);
    return !in->failed;
}

/* The block that a step other than STEP_OTHER names. */
static uint64_t decode_step(struct run_decoder *decoder)
{
    struct predictor *predictor = &decoder->predictor;
    if (decoder->step == STEP_MODULE) {
        predictor->module = read_below(&decoder->in, decoder->recording->modules.count);
        if (decoder->in.failed)
            return NO_ID;
        decoder->block_count =
            decoder->recording->modules.items[predictor->module].graph->blocks.count;
        return read_uleb(&decoder->in);
    }
    struct successors *successors = successors_of_last(predictor);
    uint64_t block = decoder->step == STEP_EARLIER
                         ? successors->earlier
                         : predictor->block + (uint64_t)read_sleb(&decoder->in);
    learn(successors, (uint32_t)block);
    return block;
}

static inline void decode_token(struct run_decoder *decoder)
{
    uint64_t token = read_below(&decoder->in, (BATCH_MAX_EVENTS + 1) << STEP_BITS);
    decoder->repeats = token >> STEP_BITS;
    decoder->step = token & ((1 << STEP_BITS) - 1);
    decoder->has_step = true;
}

bool run_decode(struct run_decoder *decoder, struct event *event)
{
    struct predictor *predictor = &decoder->predictor;
    if (!decoder->has_step)
        decode_token(decoder);
    uint64_t block;
    if (decoder->repeats) {
        decoder->repeats--;
        block = successors_of_last(predictor)->latest;
    } else {
        decoder->has_step = false;
        if (decoder->step == STEP_OTHER)
            return decode_other(decoder, event);
        block = decode_step(decoder);
    }
    if (block >= decoder->block_count || decoder->in.failed) {
        reader_fail(&decoder->in);
        return false;
    }
    predictor->block = (uint32_t)block;
    *event = (struct event){EVENT_BLOCK, decoder->thread, predictor->module, .block = block};
    return true;
}

/* Takes the next token's step if that stays in the module. Gives the block, or NO_ID for a depth.
 */
static inline bool decode_plain_step(struct run_decoder *decoder, uint32_t last, uint32_t count,
                                     uint64_t *block)
{
    struct reader *in = &decoder->in;
    if (decoder->step == STEP_OTHER && reader_left(in) && *in->at == EVENT_STACK_DEPTH) {
        read_u8(in);
        int64_t depth = read_sleb(in);
        if (decoder->stacks)
            decoder->stacks[decoder->stack_count++] = (struct stack_sample){count, (uint64_t)depth};
        *block = NO_ID;
        return true;
    }
    if (decoder->step > STEP_BLOCK)
        return false;
    /* Only now: looking at an empty slot fills it, and the encoder does so for no other step. */
    struct successors *successors =
        successors_of(decoder->predictor.slots, decoder->predictor.run, last);
    *block = decoder->step == STEP_EARLIER ? successors->earlier : last + (uint64_t)read_sleb(in);
    learn(successors, (uint32_t)*block);
    if (*block >= decoder->block_count)
        reader_fail(in);
    return true;
}

uint32_t run_decode_blocks(struct run_decoder *decoder, uint32_t *restrict blocks, uint32_t room)
{
    struct successors *restrict slots = decoder->predictor.slots;
    const uint32_t stamp = decoder->predictor.run, limit = decoder->block_count;
    uint32_t count = 0, last = decoder->predictor.block;
    while (count < room && decoder->stack_count < room && !decoder->in.failed) {
        if (!decoder->has_step)
            decode_token(decoder);
        uint32_t repeats = decoder->repeats;
        for (uint32_t next;
             repeats && count < room && (next = successors_of(slots, stamp, last)->latest) < limit;
             repeats--)
            blocks[count++] = last = next;
        decoder->repeats = repeats;
        uint64_t block;
        if (repeats || count == room || decoder->in.failed ||
            !decode_plain_step(decoder, last, count, &block))
            break;
        decoder->has_step = false;
        if (block != NO_ID && !decoder->in.failed)
            blocks[count++] = last = (uint32_t)block;
    }
    decoder->predictor.block = last;
    return count;
}
