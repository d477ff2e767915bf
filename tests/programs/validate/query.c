/* Runs the SQL on standard input, as a large program to rewrite when linked with libsqlite3.a. */
#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *context, int count, char **values, char **names)
{
    (void)context;
    for (int column = 0; column < count; column++)
        printf("%s=%s\n", names[column], values[column] ? values[column] : "NULL");
    return 0;
}

int main(void)
{
    static char text[1 << 16];
    sqlite3 *database;
    if (!fread(text, 1, sizeof(text) - 1, stdin) || sqlite3_open(":memory:", &database))
        return 2;
    int status = sqlite3_exec(database, text, print_row, NULL, NULL);
    return sqlite3_close(database) || status;
}
