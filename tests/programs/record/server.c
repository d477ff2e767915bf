/*
 * Obeys lines of input, answering each with one line; its first line is its process id.
 *
 *     first, second, third   call that function
 *     count N                run the counted loop; answers with the counts so far
 *     path N                 the same, appending the blocks' order to the file `path`
 *     thread, fork           call in_thread or in_child there
 *     worker                 call in_worker in a thread that exists from the start
 *     busy                   start a thread that computes and checks results for ever
 */
#include <semaphore.h>

#include "ballast.h"
#include "counted.h"

DEFINE_WORK(first)
DEFINE_WORK(second)
DEFINE_WORK(third)
DEFINE_WORK(in_thread)
DEFINE_WORK(in_child)
DEFINE_WORK(in_worker)

static long counts[COUNTED_BLOCKS];
static sem_t asked, answered;

static void *worker(void *unused)
{
    while (!sem_wait(&asked) || errno == EINTR) {
        in_worker(9);
        sem_post(&answered);
    }
    return unused;
}

static void *once(void *unused)
{
    in_thread(9);
    return unused;
}

static void *busy(void *unused)
{
    for (unsigned expected = work(50);;)
        REQUIRE(other_work(50) == expected);
    return unused;
}

static void append_path(long rounds)
{
    char *path = malloc(rounds * COUNTED_BLOCKS);
    FILE *file = fopen("path", "a");
    REQUIRE(path && file);
    fwrite(path, 1, counted(counts, rounds, path, 1) - path, file);
    REQUIRE(!fclose(file));
    free(path);
}

static void obey(const char *word, long number)
{
    if (!strcmp(word, "first")) {
        first(9);
    } else if (!strcmp(word, "second")) {
        second(9);
    } else if (!strcmp(word, "third")) {
        third(9);
    } else if (!strcmp(word, "count")) {
        count_rounds(counts, number);
    } else if (!strcmp(word, "path")) {
        append_path(number);
    } else if (!strcmp(word, "thread")) {
        pthread_join(start_thread(once, NULL), NULL);
    } else if (!strcmp(word, "worker")) {
        sem_post(&asked);
        REQUIRE(!sem_wait(&answered));
    } else if (!strcmp(word, "busy")) {
        start_thread(busy, NULL);
    } else {
        pid_t child = fork();
        if (!child)
            _exit(!in_child(9));
        REQUIRE(!wait_status(child));
    }
}

int main(void)
{
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    start_thread(worker, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char word[16] = "";
        long number = 0;
        sscanf(line, "%15s %ld", word, &number);
        obey(word, number);
        print_counts(counts);
    }
}
