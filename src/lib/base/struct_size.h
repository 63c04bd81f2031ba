/* Public structs that start with struct_size, and may be older or newer than this library. */
#ifndef GR_STRUCT_SIZE_H
#define GR_STRUCT_SIZE_H

#include <stddef.h>

/* Copies the caller's struct into ours. Fields that it lacks become zero, and so does all of a
 * NULL one. Fields that we lack must be zero. */
int gr_struct_size_read(void *ours, size_t size, const void *theirs);

/* Copies ours into the caller's. Fields that we lack become zero. */
int gr_struct_size_write(void *theirs, const void *ours, size_t size);

#endif
