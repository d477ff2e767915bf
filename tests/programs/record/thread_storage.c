/* A library with much static thread-local storage, and a program that needs it at its start. */
#include <stdio.h>

int bump(int index);

#ifdef LIBRARY
static __thread char storage[1 << 16] __attribute__((tls_model("initial-exec")));

int bump(int index)
{
    return ++storage[index];
}
#else
int main(int count, char **arguments)
{
    printf("%s %d\n", arguments[count - 1], bump(count));
    return 0;
}
#endif
