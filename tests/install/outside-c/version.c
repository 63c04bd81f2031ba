/* An outside C program: prints the library's version. Opening a ring links most of the library. */
#include <errno.h>
#include <gpuring.h>
#include <stdio.h>

int main(void)
{
    struct gpuring *ring;

    puts(gpuring_version());
    return gpuring_open("absent", NULL, 0, &ring) != -ENOENT;
}
