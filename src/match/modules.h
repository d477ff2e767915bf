/* Which module of one build is which module of the other. */
#pragma once

#include "match/match.h"
#include "store/recording.h"

typedef ARRAY(const struct module *) module_list;

/* Either is NULL if the other has no partner. */
struct matched_modules {
    const struct module *of[SIDES];
};

typedef ARRAY(struct matched_modules) matched_modules_array;

/*
 * Pairs by identity, then by path, by file name, by name without version or extension, and last a
 * program with a program; a rule applies only where it leaves no choice. Two lists of one module
 * always make a pair. Every module appears once in `result`: the pairs come first, then the rest
 * of BEFORE, then that of AFTER. Sets the entries of the lists to NULL.
 */
MUST_CHECK struct error *match_modules(module_list *before, module_list *after,
                                       matched_modules_array *result);

static inline bool modules_are_same_build(const struct module *left, const struct module *right)
{
    return identity_compare(&left->identity, &right->identity) == 0;
}

bool modules_have_same_name(const struct module *left, const struct module *right);
