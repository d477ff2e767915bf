/*
 * Reads the blocks that threads append to their rings. The segment before the one being read has a
 * closed gate, so a thread that catches up waits there, and nothing is lost. It waits by spinning,
 * since a system call could trip its seccomp filter, and we stop it until its ring is empty.
 */
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "record/detour/state.h"
#include "record/stops.h"

#define IDLE_SECONDS_MIN 0.0005
#define IDLE_SECONDS_MAX 0.008

enum {
    WORDS_AT_ONCE = 2048,
};

static void set_gates(struct area *area, uint32_t was_read)
{
    uint32_t last = area->arena->ring_end / RING_SEGMENT_SIZE - 1;
    uint32_t old = was_read / RING_SEGMENT_SIZE - 1 ?: last;
    uint32_t new = area->read / RING_SEGMENT_SIZE - 1 ?: last;
    __atomic_store_n(&area->head->gates[new], GATE_CLOSED, __ATOMIC_RELEASE);
    if (old != new)
        __atomic_store_n(&area->head->gates[old], old == last ? GATE_WRAP : GATE_OPEN,
                         __ATOMIC_RELEASE);
}

void ring_reset(struct area *area)
{
    if (area->arena->ring_end <= RING_SEGMENT_SIZE)
        return;
    memset(area->head->gates, GATE_OPEN, sizeof(area->head->gates));
    area->read = area->head->cursor = RING_SEGMENT_SIZE;
    set_gates(area, area->read);
}

void ring_rewind(struct area *area)
{
    if (area->read == area->head->cursor && area->read + RING_SEGMENT_SIZE >= area->arena->ring_end)
        ring_reset(area);
}

/* Blocks of one module that the collector has yet to get. */
struct reading {
    const struct detours *detours;
    struct collector *collector;
    uint32_t thread;
    const struct moved_module *moved;
    uint32_t count, stack_count;
    uint32_t blocks[WORDS_AT_ONCE];
    struct stack_sample stacks[WORDS_AT_ONCE / 3 + 1];
};

static struct error *hand_over(struct reading *reading)
{
    struct block_run run = {reading->thread, reading->moved->module->id,
                            reading->blocks, reading->count,
                            reading->stacks, reading->stack_count};
    reading->count = reading->stack_count = 0;
    return run.count ? collector_add_blocks(reading->collector, &run) : NULL;
}

/* Takes words until one is of another module, or is none. The target may write to them. */
static const uint32_t *take_words(struct reading *reading, const uint32_t *word,
                                  const uint32_t *end)
{
    const struct moved_module *moved = reading->moved;
    uint32_t first = moved->first_number, limit = moved->layout.plan->graph->blocks.count;
    uint64_t *appended = moved->appended;
    uint32_t count = 0;
    while (word < end) {
        uint32_t value = __atomic_load_n(word, __ATOMIC_RELAXED);
        uint32_t block = (value & ~RING_HAS_STACK) - first;
        if (block >= limit)
            break;
        word++;
        if (value & RING_HAS_STACK) {
            struct stack_sample *sample = &reading->stacks[reading->stack_count++];
            sample->index = count;
            memcpy(&sample->value, word, sizeof(sample->value));
            word += sizeof(sample->value) / sizeof(*word);
        }
        appended[block]++;
        reading->blocks[count++] = block;
    }
    reading->count = count;
    return word;
}

static const struct moved_module *find_module(const struct detours *detours, uint32_t number)
{
    __auto_type modules = &detours->modules;
    uint32_t low = 0;
    for (uint32_t high = modules->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(modules->items[middle]->first_number <= number ? &low : &high) = middle;
    }
    return number < detours->block_count ? modules->items[low] : NULL;
}

static struct error *note_damage(const struct reading *reading, struct area *area)
{
    ring_reset(area);
    TRY(recording_add_gap(reading->collector->recording,
                          "the target overwrote the memory that its trace is kept in"));
    return collector_mark(reading->collector, reading->thread, EVENT_GAP, NO_ID);
}

static struct error *drain(struct reading *reading, struct area *area, uint32_t cursor)
{
    const uint8_t *base = (const void *)area->head;
    uint32_t ring_end = reading->detours->ring_end;
    if (cursor < RING_SEGMENT_SIZE || cursor >= ring_end || cursor % sizeof(uint32_t))
        return note_damage(reading, area);
    while (area->read != cursor) {
        uint32_t was_read = area->read, end = cursor > was_read ? cursor : ring_end;
        const uint32_t *word = (const void *)(base + was_read);
        if (*word == RING_WRAP && cursor < was_read) {
            area->read = RING_SEGMENT_SIZE;
        } else {
            reading->moved = find_module(reading->detours, *word & ~RING_HAS_STACK);
            if (!reading->moved)
                return note_damage(reading, area);
            word = take_words(reading, word,
                              word + MIN((end - was_read) / sizeof(*word), WORDS_AT_ONCE));
            area->read = (uint32_t)((const uint8_t *)word - base);
            if (area->read > MIN(end, ring_end - sizeof(*word)))
                return note_damage(reading, area);
            TRY(hand_over(reading));
        }
        if (area->read / RING_SEGMENT_SIZE != was_read / RING_SEGMENT_SIZE)
            set_gates(area, was_read);
    }
    return NULL;
}

static uint32_t cursor_of(const struct area *area)
{
    return __atomic_load_n(&area->head->cursor, __ATOMIC_ACQUIRE);
}

static void stop_waiting_threads(const struct supervisor *supervisor)
{
    ARRAY_FOR(thread, supervisor->threads) {
        const struct area *area = (*thread)->detours.area;
        if (area && !(*thread)->is_disturbed && !(*thread)->is_held &&
            area->head->gates[cursor_of(area) / RING_SEGMENT_SIZE & RING_SEGMENTS_MAX] ==
                GATE_CLOSED)
            stops_interrupt(*thread);
    }
}

struct error *rings_drain(struct supervisor *supervisor)
{
    struct detours *detours = supervisor->detours;
    struct reading reading;
    reading.detours = detours;
    reading.collector = &supervisor->session->collector;
    reading.count = reading.stack_count = 0;
    bool is_busy = false, has_read = false;
    stop_waiting_threads(supervisor);
    ARRAY_FOR(thread, supervisor->threads) {
        struct area *area = (*thread)->detours.area;
        uint32_t cursor = area ? cursor_of(area) : 0;
        if (!area || cursor == area->read || (*thread)->id == NO_ID)
            continue;
        has_read = true;
        is_busy |= cursor - area->read > RING_SEGMENT_SIZE;
        reading.thread = (*thread)->id;
        TRY(drain(&reading, area, cursor));
    }
    detours->idle_seconds =
        MAX(has_read ? 0 : MIN(2 * detours->idle_seconds, IDLE_SECONDS_MAX), IDLE_SECONDS_MIN);
    supervisor->hits_time = clock_seconds() + (is_busy ? 0 : detours->idle_seconds);
    return NULL;
}
