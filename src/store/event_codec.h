/*
 * One thread's events as a run of bytes. Each block remembers its last two successors, and a block
 * that follows the latest of them costs only its share of a repeat count. Every run starts afresh,
 * so that it can be decoded alone.
 */
#pragma once

#include "store/chunk.h"
#include "store/event.h"
#include "store/recording.h"

enum {
    PREDICTOR_SLOTS = 1 << 14,
    BATCH_MAX_EVENTS = 1 << 18, /* in one chunk, of all threads together */
};

/* A zeroed one is ready for predictor_restart(). */
struct predictor {
    uint32_t run; /* a slot from another run is empty, which saves clearing them */
    uint32_t module, block;
    struct successors {
        uint32_t run, latest, earlier;
    } slots[PREDICTOR_SLOTS];
};

struct run_encoder {
    struct predictor predictor;
    struct buffer *out;
    uint64_t repeats;
};

void run_encoder_start(struct run_encoder *encoder, struct buffer *out);
void run_encode_block(struct run_encoder *encoder, uint32_t module, uint32_t block);
void run_encode_blocks(struct run_encoder *encoder, const struct block_run *run);
void run_encode_other(struct run_encoder *encoder, const struct event *event);
void run_encoder_end(struct run_encoder *encoder);

struct run_decoder {
    struct predictor predictor;
    const struct recording *recording;
    struct reader in;
    uint32_t thread;
    uint32_t block_count; /* of the current module */
    uint32_t repeats;     /* left before `step` */
    uint8_t step;
    bool has_step;
    /* If not NULL, run_decode_blocks() appends up to `room` depths here. */
    struct stack_sample *stacks;
    uint32_t stack_count;
};

void run_decoder_start(struct run_decoder *decoder, const struct recording *recording,
                       uint32_t thread, struct reader in);

/* Returns false after the last event, or if `in` failed: then the run is damaged. */
bool run_decode(struct run_decoder *decoder, struct event *event);

/*
 * The fast way through a run: decodes up to `room` blocks of the current module, passing over stack
 * depths, and gives their number. It stops before all else, which run_decode() then takes.
 */
uint32_t run_decode_blocks(struct run_decoder *decoder, uint32_t *blocks, uint32_t room);

/* Whether the fields that the event's kind uses are in range. */
bool event_is_valid(const struct event *event, const struct recording *recording);
