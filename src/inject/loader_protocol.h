/*
 * How the loader hook talks to the tracer. On a connection of its own it sends one message, the
 * path of a file that the loader is about to open, and waits for one byte.
 */
#pragma once

#define LOADER_LIBRARY_NAME "ucov-loader-hook.so"

/* Stands for the path of the tracer's socket in the library, until it is installed. */
#define LOADER_SOCKET_PLACEHOLDER "@ucov loader socket@"

/* The path by which the hook asks about the program itself, which is mapped already. */
#define LOADER_PROGRAM "/proc/self/exe"

enum loader_answer {
    LOADER_GO_ON,
    LOADER_EXEC_AGAIN, /* the program's path now leads to a copy with probes */
};
