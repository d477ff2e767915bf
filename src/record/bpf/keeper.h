/*
 * A detached process that shares the links and the copies. When our end of its socket closes, for
 * whatever reason, it takes the breakpoints out of the copies and only then closes the links: a
 * breakpoint without its link would be fatal. It also takes that slow step off the user's clock.
 */
#pragma once

#include "base/error.h"

MUST_CHECK struct error *keeper_start(int *keeper);

/* Gives it a link or a copy. */
MUST_CHECK struct error *keeper_share(int keeper, int descriptor);
