#include "recording/name_map.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct named {
    const char *name; /* which follows the value */
    max_align_t value[];
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

void *name_map_find(const struct name_map *map, const char *name)
{
    void *node = tfind(&(struct named){.name = name}, &map->root, by_name);

    return node ? (*(struct named **)node)->value : NULL;
}

void *name_map_add(struct name_map *map, const char *name, size_t size)
{
    struct named *entry = calloc(1, sizeof *entry + size + strlen(name) + 1);

    if (!entry)
        return NULL;
    entry->name = memcpy((char *)entry->value + size, name, strlen(name) + 1);
    if (tsearch(entry, &map->root, by_name))
        return entry->value;
    free(entry);
    return NULL;
}

void name_map_free(struct name_map *map)
{
    tdestroy(map->root, free);
    map->root = NULL;
}
