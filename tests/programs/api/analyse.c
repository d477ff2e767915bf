/* Analyses each file as a recording would, debug information included. */
#include <ucov.h>

int main(int argc, char **argv)
{
    for (int index = 1; index < argc; index++) {
        struct ucov_recording *recording;
        if (ucov_analyse(argv[index], &recording))
            return 1;
        ucov_recording_free(recording);
    }
    return 0;
}
