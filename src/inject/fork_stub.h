/*
 * The fork server that is planted in a target, as position-independent machine code.
 *
 * It reads one byte from its request pipe, forks, and writes the child's pid, or minus an error
 * number, to its reply pipe. The child belongs to the server's parent, which waits for it. After
 * FORK_RUN the child goes on at `resume` with every register as it was. After FORK_SERVE it becomes
 * a server on the second pair of pipes. A server ends when its request pipe closes.
 */
#pragma once

#include "base/buffer.h"
#include "inject/fork_protocol.h"

/* Appends the server, and gives the offset at which it starts. */
MUST_CHECK struct error *fork_stub_image(const struct fork_settings *settings, struct buffer *image,
                                         uint64_t *entry);
