// Calls whose stacks a test knows. The first argument names the case.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define SEPARATE extern "C" __attribute__((noinline))

static volatile int sink;
static jmp_buf *landing;

SEPARATE void leaf()
{
    sink = sink + 1;
}

SEPARATE void after()
{
    sink = 2;
}

SEPARATE void tail()
{
    sink = 3;
    leaf();
}

SEPARATE void pong(int left);

SEPARATE void ping(int left)
{
    if (left)
        pong(left - 1);
}

SEPARATE void pong(int left)
{
    sink = left;
    ping(left);
}

SEPARATE int compare(const void *left, const void *right)
{
    return strcmp(*static_cast<char *const *>(left), *static_cast<char *const *>(right));
}

SEPARATE void sort(const char **words)
{
    qsort(words, 4, sizeof(words[0]), compare);
}

// The inner call leaves by a tail call into the library, which returns to the outer one.
SEPARATE int flush(int depth)
{
    if (!depth)
        return fflush(stdout);
    sink = flush(depth - 1);
    leaf();
    return sink;
}

SEPARATE void first_at_exit()
{
    fflush(stdout);
}

// Every level sets a buffer, and the innermost jumps to that of the outermost.
SEPARATE void nest(int depth, bool is_outermost)
{
    jmp_buf buffer;
    if (is_outermost)
        landing = &buffer;
    if (setjmp(buffer))
        after();
    else if (depth)
        nest(depth - 1, false);
    else
        longjmp(*landing, 1);
    landing = nullptr;
}

struct Guard {
    ~Guard()
    {
        leaf();
    }
};

SEPARATE void thrower(int depth)
{
    Guard guard;
    if (!depth)
        throw 1;
    thrower(depth - 1);
}

SEPARATE void catcher()
{
    try {
        thrower(2);
    } catch (int) {
        after();
    }
}

SEPARATE void handler(int)
{
    leaf();
    sink = 5;
}

int main(int, char **arguments)
{
    const char *words[] = {"d", "b", "a", "c"};
    const char name = arguments[1][0];
    if (name == 't') {
        tail();
        ping(50);
    } else if (name == 'c') {
        qsort(words, 4, sizeof(words[0]), compare);
    } else if (name == 'i') {
        sort(words);
        flush(1);
        atexit(tail);
        atexit(first_at_exit);
    } else if (name == 'l') {
        nest(3, true);
    } else if (name == 'e') {
        catcher();
    } else {
        signal(SIGUSR1, handler);
        raise(SIGUSR1);
    }
    after();
    return 0;
}
