#include "stress/random.h"

#include "kit/kit.h"

uint64_t scramble(uint64_t first, uint64_t second)
{
    uint64_t value;

    kit_cpu_fill(&value, sizeof(value), first);
    kit_cpu_fill(&value, sizeof(value), value + second);
    return value;
}

uint64_t between(struct random *random, uint64_t low, uint64_t high)
{
    return low + scramble(random->state++, 0) % (high - low + 1);
}

bool one_in(struct random *random, uint64_t chances)
{
    return between(random, 1, chances) == 1;
}
