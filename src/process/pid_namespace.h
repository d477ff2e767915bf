/* A pid namespace for one run of a command, in which its processes get the same ids every time. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Like fork(), but the child has the id `wanted` in a new namespace. That lasts until `lifeline` is
 * shut down or closed, and all its processes are then killed. Where this is not allowed, it is a
 * plain fork(), and `lifeline` is -1.
 */
pid_t pid_namespace_fork(pid_t wanted, int *lifeline);

/* Whether the caller may have one: it is root, outside a container. */
bool pid_namespace_is_allowed(void);

/* For a process in such a namespace: gives it a /proc that knows it by its id. */
bool pid_namespace_mount_proc(void);
