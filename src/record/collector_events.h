/* How the collector's own files write the events of a trace. */
#pragma once

#include "record/collector.h"

static inline bool collector_is_tracing(const struct collector *collector)
{
    return collector->writer != NULL;
}

/* Does nothing unless it is tracing. */
MUST_CHECK static inline struct error *collector_emit(struct collector *collector,
                                                      struct event event)
{
    return collector_is_tracing(collector)
               ? writer_add_event(collector->writer, collector->recording, &event)
               : NULL;
}

/* Writes the blocks that the thread must have run since its last hit, ahead of another event. */
MUST_CHECK struct error *collector_finish_route(struct collector *collector, uint32_t thread);
