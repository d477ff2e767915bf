/* Tests of listing inputs and of @@. */
#include "base/inputs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "unit.h"

TEST(inputs_are_the_visible_files_at_any_depth)
{
    CLEANUP(string_array_free) string_array paths = {0};
    CHECK_FAILS(inputs_list("in", &paths), "cannot read the folder in: No such file");
    CHECK(!mkdir("in", 0700) && !mkdir("in/more", 0700) && !mkdir("in/.state", 0700));
    CHECK_FAILS(inputs_list("in", &paths), "in holds no input");
    const char *const files[] = {"in/z", "in/more/b", "in/.hidden", "in/.state/c"};
    for (size_t index = 0; index < LENGTH_OF(files); index++)
        CHECK(close(creat(files[index], 0600)) == 0);
    CHECK(!symlink("z", "in/link") && !symlink("gone", "in/dangling"));
    CHECK(!symlink("..", "in/more/loop") && !mkfifo("in/pipe", 0600));
    CHECK_OK(inputs_list("in/", &paths));
    const char *const expected[] = {"in/link", "in/more/b", "in/z"};
    CHECK_EQUAL(paths.count, LENGTH_OF(expected));
    for (size_t index = 0; index < LENGTH_OF(expected); index++)
        CHECK(strcmp(paths.items[index], expected[index]) == 0);
}

TEST(every_input_mark_is_replaced_once)
{
    char marked[] = "--from=@@,@@", plain[] = "@", *words[] = {marked, plain, NULL};
    CHECK(inputs_are_named(words) && !inputs_are_named(words + 1) && !inputs_are_named(NULL));
    CLEANUP(string_array_free) string_array command = {0};
    CHECK_OK(inputs_fill_command(words, "a@@", &command));
    CHECK(command.count == 3 && !command.items[2]);
    CHECK(strcmp(command.items[0], "--from=a@@,a@@") == 0 && strcmp(command.items[1], "@") == 0);
}
