/* For the benchmark: runs its input as SQL, for a bounded number of steps. */
#include <sqlite3.h>

#include "driver.h"

static int stop(void *unused)
{
    return !unused;
}

int fuzz_one(const unsigned char *input, size_t size)
{
    sqlite3 *database;
    char *text = sqlite3_mprintf("%.*s", (int)size, input);
    sqlite3_open(":memory:", &database);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, 10000);
    sqlite3_progress_handler(database, 10000, stop, NULL);
    int result = sqlite3_exec(database, text, NULL, NULL, NULL);
    sqlite3_close(database);
    sqlite3_free(text);
    return result != SQLITE_OK;
}
