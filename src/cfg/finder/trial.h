/* Judging bytes that may or may not be code, without marking them. */
#pragma once

#include "cfg/finder/finder.h"

enum trial_result {
    TRIAL_NOT_CODE,
    TRIAL_POSSIBLE, /* nothing speaks against it */
    TRIAL_PROVEN,   /* it also refers to known code or data in a way that chance does not explain */
};

/* Follows every branch from `position` until it meets known code. */
MUST_CHECK struct error *trial_judge(struct finder *finder, uint32_t position,
                                     enum trial_result *verdict);

/* Whether the bytes up to the first transfer are instructions at all. */
bool trial_is_decodable(const struct finder *finder, uint32_t position);

/* Whether they are also usual ones, which conflict with nothing that is known. */
bool trial_starts_well(const struct finder *finder, uint32_t position);

/*
 * Whether all is usual instructions or padding up to the next thing that is known or pointed at,
 * and does not run on into data or another function.
 */
bool trial_fills_gap(const struct finder *finder, uint32_t position);
