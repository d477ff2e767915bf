/* Our side of the loader hook, which finds the files that -m globs ask for as they are loaded. */
#pragma once

#include "record/bpf/tree.h"

struct loader {
    int listener;
    char library[64]; /* the hook's path in the view; empty if it is not installed */
};

/* Puts the hook and its socket into the view of `pid`. */
MUST_CHECK struct error *loader_install(struct loader *loader, const struct view *view, pid_t pid);
void loader_release(struct loader *loader);

/* Answers the next process that waits. */
MUST_CHECK struct error *loader_serve(struct loader *loader, struct tree *tree);
