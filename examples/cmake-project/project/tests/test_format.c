/* Writing durations. */
#include <string.h>

#include "../src/duration.h"

static int differs(long seconds, const char *expected)
{
    char text[32];
    duration_format(seconds, text, sizeof(text));
    return strcmp(text, expected) != 0;
}

int main(void)
{
    return differs(7200, "2 hours") + differs(300, "5 minutes");
}
