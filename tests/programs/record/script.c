/* A shell of three commands, in any sequence: run PROGRAM, rename FROM TO, remove FILE. */
#include "../work.h"

int main(int count, char **words)
{
    REQUIRE(count > 1);
    for (words++; *words; words += 2) {
        if (!strcmp(words[0], "rename")) {
            REQUIRE(!rename(words[1], words[2]));
            words++;
        } else if (!strcmp(words[0], "remove")) {
            REQUIRE(!unlink(words[1]));
        } else {
            pid_t child = fork();
            REQUIRE(child || !execl(words[1], words[1], NULL));
            REQUIRE(!wait_status(child));
        }
    }
}
