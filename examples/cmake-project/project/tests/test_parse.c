/* Reading durations. */
#include "../src/duration.h"

int main(void)
{
    int failures = duration_parse("90s") != 90;
    failures += duration_parse("5m") != 300;
    failures += duration_parse("2h") != 7200;
    failures += duration_parse("soon") != -1;
    return failures;
}
