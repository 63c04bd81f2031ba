/* What a process, or a ring's directory, still holds when it should hold nothing. */
#ifndef STRESS_LEAKS_H
#define STRESS_LEAKS_H

#include <gpuring.h>
#include <stdbool.h>
#include <time.h>

struct usage {
    long descriptors, ring_mappings, heap_bytes;
};

struct usage measure_usage(void);
void check_usage(const struct usage *before);
void check_no_files(const char *directory);

/* Labels a ring's memory with its generation, for every process that has its descriptor. */
void label_slot_memory(const struct gpuring_memory *memory);

/* Whether this process has slot memory of any other generation. */
bool has_old_slot_memory(uint32_t newest);

/* A control block has a name in /dev/shm for a moment. None made since a time may last. */
void check_no_control_blocks(time_t since);

#endif
