/* The words on the pipes and the socket, and what a run adds to the campaign. */
#include <errno.h>
#include <sys/wait.h>

#include "inject/target/fork_server/server.h"

static void transfer(long call, int32_t descriptor, void *bytes, long size)
{
    long result;
    do
        result = machine_call(descriptor, (long)bytes, size, 0, 0, 0, call);
    while (result == -EINTR);
    if (result != size)
        leave(0);
}

int32_t ask(enum fork_question question, int32_t value)
{
    struct fork_message message = {question, value};
    transfer(SYS_write, settings.socket, &message, sizeof(message));
    transfer(SYS_read, settings.socket, &value, sizeof(value));
    return value;
}

void read_request(uint32_t *word)
{
    transfer(SYS_read, settings.request, word, sizeof(*word));
}

void write_reply(int32_t word)
{
    transfer(SYS_write, settings.reply, &word, sizeof(word));
}

/*
 * The fuzzer's clock starts with the pid, so ucov's work comes before that. An input that the
 * fuzzer keeps is always followed by a request, to calibrate it.
 */
void fuzzer_begin_run(bool has_request)
{
    uint32_t has_timed_out = 0;
    if (!has_request)
        read_request(&has_timed_out);
    if (has_timed_out)
        ask(ASK_NEW_DECOY, 0);
    if (SHARED->has_unsaved)
        ask(ASK_TO_SAVE, 0);
    SHARED->phase = PHASE_RUNNING;
    write_reply(SHARED->decoy);
}

void fuzzer_note_blocks(void)
{
    const vector *map = (const vector *)settings.map, *unseen = (const vector *)SHARED->unseen;
    vector news = {0};
    for (size_t at = 0, end = settings.map_size / sizeof(vector); at < end; at += 4)
        news |= (map[at] & unseen[at]) | (map[at + 1] & unseen[at + 1]) |
                (map[at + 2] & unseen[at + 2]) | (map[at + 3] & unseen[at + 3]);
    if (!(news[0] | news[1]))
        return;
    for (size_t at = 0; at < settings.map_size; at++)
        if (((const uint8_t *)map)[at])
            SHARED->unseen[at] = 0;
    SHARED->has_unsaved = true;
}

/* Byte 0 is set in every map, because the fuzzer takes an empty one for a broken target. */
void fuzzer_end_run(int32_t status)
{
    *(uint8_t *)settings.map = 1;
    fuzzer_note_blocks();
    /* The fuzzer may keep a crash or a hang, and end at once. Its last blocks may have only marks.
     */
    if (WIFSIGNALED(status))
        ask(ASK_TO_SAVE, 0);
    write_reply(status);
}
