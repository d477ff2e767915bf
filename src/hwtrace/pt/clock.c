/* A TSC packet sets the time, a TMA ties it to the crystal clock, and each MTC moves it on. */
#include "hwtrace/pt/clock.h"

enum {
    TSC_PACKET_BITS = 56,
    MTC_PACKET_BITS = 8,
};

void pt_clock_update(struct pt_clock *clock, const struct pt_settings *settings,
                     const struct pt_packet *packet)
{
    uint32_t counted_bits = (1U << (settings->mtc_frequency + MTC_PACKET_BITS)) - 1;
    if (packet->kind == PT_TSC) {
        *clock = (struct pt_clock){.ticks = packet->payload, .is_set = true};
    } else if (packet->kind == PT_TMA && !clock->known_bits) {
        clock->last_crystal = (uint16_t)packet->payload;
        clock->known_bits = counted_bits & UINT16_MAX;
        clock->fast_counter = (uint16_t)(packet->payload >> 24);
    } else if (packet->kind == PT_MTC && clock->known_bits) {
        uint32_t count = (uint32_t)packet->payload << settings->mtc_frequency;
        clock->crystal += (count - clock->last_crystal) & clock->known_bits;
        clock->last_crystal = count;
        clock->known_bits = counted_bits;
    }
}

void pt_clock_read(const struct pt_clock *clock, const struct pt_settings *settings,
                   uint64_t reference, uint64_t *time)
{
    if (!settings->has_time || !clock->is_set)
        return;
    uint64_t ticks = clock->ticks;
    if (clock->crystal && settings->crystal_denominator)
        ticks += clock->crystal * settings->crystal_numerator / settings->crystal_denominator -
                 clock->fast_counter;
    /* A packet lacks the counter's top byte: take the value nearest to the reference. */
    if (reference >> TSC_PACKET_BITS)
        ticks = reference + (uint64_t)((int64_t)((ticks - reference) << (64 - TSC_PACKET_BITS)) >>
                                       (64 - TSC_PACKET_BITS));
    *time = settings->time_zero + (uint64_t)((unsigned __int128)ticks * settings->time_multiplier >>
                                             settings->time_shift);
}
