/* Analyses kept on disk, by file content and analyser version. */
#pragma once

#include "base/observer.h"
#include "binary/binary.h"
#include "cfg/graph.h"

enum analysis_depth {
    ANALYSIS_BARE,
    ANALYSIS_DETAILED, /* with signatures, references and source lines, as recordings need */
};

/* Loads the analysis or makes and saves it. A damaged or unwritable cache costs only time. */
MUST_CHECK struct error *cache_analyse(const struct binary *binary, enum analysis_depth depth,
                                       const struct observer *observer, struct graph **result);
