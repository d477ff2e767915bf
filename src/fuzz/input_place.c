/* Programs such as xz refuse a symbolic link, remove their input, or write next to it. */
#include "fuzz/input_place.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/format.h"
#include "base/inputs.h"
#include "base/temporary.h"
#include "process/private_folder.h"

#define INPUT_NAME "input"

enum {
    INPUT_DESCRIPTOR = 180 /* out of the way of the target's own */
};

/* A container may refuse the namespaces that a folder in memory needs. */
static struct error *make_temporary_folder(struct input_place *place, int *folder)
{
    AUTO_FREE char *path = NULL;
    TRY(format_text(&path, "%s/ucov.XXXXXX", temporary_folder()));
    if (!mkdtemp(path))
        return error_errno("cannot create %s for the inputs (TMPDIR chooses the folder)", path);
    *folder = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    place->temporary = TAKE(path);
    return NULL;
}

static struct error *make_folder(struct input_place *place)
{
    AUTO_CLOSE int folder = -1;
    if (error_discard(private_folder_open(&folder)))
        TRY(make_temporary_folder(place, &folder));
    AUTO_CLOSE int top = openat(folder, ".", O_DIRECTORY | O_CLOEXEC);
    TRY(launch_user_give(top, place->user, "a file"));
    place->folder = fcntl(folder, F_DUPFD, INPUT_DESCRIPTOR);
    return place->folder < 0 ? error_errno("cannot make a folder for the inputs") : NULL;
}

struct error *input_place_open(struct input_place *place, struct target_options *target)
{
    struct launch_options *launch = &target->record.launch;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC), file = memfd_create(INPUT_NAME, MFD_CLOEXEC);
    *place = (struct input_place){
        .streams = {file, null, null}, .file = file, .folder = -1, .user = launch->user};
    if (file < 0 || null < 0)
        return error_errno("cannot make a file for the inputs");
    char path[64] = "";
    if (inputs_are_named(launch->command)) {
        TRY(make_folder(place));
        snprintf(path, sizeof(path), "/proc/self/fd/%d/" INPUT_NAME, place->folder);
        place->streams[0] = null;
    }
    if (target->style == FORK_HARNESS)
        TRY(shared_memory_create(sizeof(struct fork_input), &place->memory));
    TRY(inputs_fill_command(launch->command, path, &place->command));
    launch->command = place->command.items;
    launch->streams = place->streams;
    target->input = place->memory;
    return NULL;
}

/* What one run left must not change the next. */
static void remove_files(int folder)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int index = 0; index < count; index++) {
        unlinkat(folder, entries[index]->d_name, 0);
        free(entries[index]);
    }
    free(entries);
}

void input_place_release(struct input_place *place)
{
    if (place->temporary) {
        remove_files(place->folder);
        rmdir(place->temporary);
    }
    free(place->temporary);
    string_array_free(&place->command);
    shared_memory_release(&place->memory);
    close_descriptor(&place->file);
    close_descriptor(&place->folder);
    close_descriptor(&place->streams[1]);
}

static struct error *write_file(const struct input_place *place, const struct buffer *contents)
{
    if (place->folder < 0) {
        if (ftruncate(place->file, 0) < 0 || lseek(place->file, 0, SEEK_SET) < 0)
            return error_errno("cannot write the input");
        TRY(file_write_all(place->file, contents->bytes, contents->size, "the input"));
        lseek(place->file, 0, SEEK_SET);
        return NULL;
    }
    remove_files(place->folder);
    AUTO_CLOSE int file =
        openat(place->folder, INPUT_NAME, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0644);
    if (file < 0)
        return error_errno("cannot write the input");
    TRY(launch_user_give(file, place->user, "a file"));
    return file_write_all(file, contents->bytes, contents->size, "the input");
}

/* A harness gets as much of a long input as it would from the fuzzer. */
struct error *input_place_put(struct input_place *place, const char *path, uint64_t *size)
{
    AUTO_FREE struct buffer contents = {0};
    TRY(file_read(path, &contents));
    *size = contents.size;
    struct fork_input *shared = (struct fork_input *)place->memory.bytes;
    if (shared)
        shared->size = (uint32_t)MIN(contents.size, sizeof(shared->bytes));
    if (shared && shared->size)
        memcpy(shared->bytes, contents.bytes, shared->size);
    return write_file(place, &contents);
}
