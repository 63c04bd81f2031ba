#include "runner/settings.h"

#include <string.h>

struct settings settings;

bool method_selected(const char *name)
{
    for (unsigned i = 0; i < settings.method_count; i++)
        if (strcmp(settings.methods[i], name) == 0)
            return true;
    return settings.method_count == 0;
}

uint64_t scaled(uint64_t amount)
{
    return settings.quick ? amount / 10 : amount;
}
