/* Leaves a child for the input 'o', and also hangs for 'h'. For 's' the child has its own session.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    int wish = getchar();
    if (wish != 'o' && wish != 'h' && wish != 's')
        return 0;
    if (fork() == 0) {
        if (wish == 's')
            setsid();
        creat("born", 0600);
        sleep(300);
    } else if (wish != 'o') {
        pause();
    }
    return 0;
}
