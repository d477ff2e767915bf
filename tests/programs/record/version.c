/* Stands for a program that is rebuilt: -DSECOND gives one with other code. */
#include "../work.h"

int main(void)
{
#ifdef SECOND
    printf("second %u\n", other_work(11) + work(2));
#else
    printf("first %u\n", work(6));
#endif
}
