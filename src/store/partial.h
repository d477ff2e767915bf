/*
 * The name PATH.partial, under which a trace outlives a writer that is killed. A writer locks its
 * file, so a second writer to the same path can tell a leftover, which it replaces, from a file in
 * use, which it leaves alone.
 */
#pragma once

#include "base/file.h"

#define PARTIAL_SUFFIX ".partial"

/* Tries to give the file that name, as its `temporary_path`. Returns whether it has it now. */
bool partial_claim(struct output_file *file);

/* Publishes a file that has claimed the name, even if somebody has removed or taken the name. */
MUST_CHECK struct error *partial_publish(struct output_file *file);

/* Closes a file that has claimed the name, and keeps or removes it. */
void partial_close(struct output_file *file, bool keep);
