#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

uint64_t gr_random(void)
{
    uint64_t bits;

    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) /* early in boot */
        bits = ((uint64_t)gr_now() ^ (uint64_t)gettid() << 40) * UINT64_C(0x9e3779b97f4a7c15);
    return bits;
}
