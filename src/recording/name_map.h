/* Finds a value by its name, in a time that hardly grows with their number. */
#ifndef RECORDING_NAME_MAP_H
#define RECORDING_NAME_MAP_H

#include <stddef.h>

/* Zero it first. */
struct name_map {
    void *root;
};

/* Gives NULL if there is none. */
void *name_map_find(const struct name_map *map, const char *name);

/* Gives a name that has no value one of size zeros, or NULL for lack of memory. It never moves. */
void *name_map_add(struct name_map *map, const char *name, size_t size);

void name_map_free(struct name_map *map);

#endif
