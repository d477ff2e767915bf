/* Functions whose coverage is plain from the source. With an argument it crashes. */
static volatile int sink;

static void always(int value)
{
    sink += value; /* ten times */
}

static void partly(int value)
{
    if (value % 5 == 0)
        sink++; /* twice */
    if (value > 100)
        sink--; /* not reached */
}

void never(void)
{
    for (int round = 0; round < 3; round++)
        if (sink)
            sink = round; /* never called */
}

static void crash(void)
{
    __builtin_trap();
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int value = 0; value < 10; value++) {
        always(value);
        partly(value);
    }
    if (argc > 1)
        crash();
    return 0;
}
