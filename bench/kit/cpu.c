#include "kit/cpu.h"
#include "kit/kit.h"

#include <endian.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#define NS_PER_S UINT64_C(1000000000)
#define WORD sizeof(uint64_t)

/* A sleep overshoots by tens of microseconds, so shorter delays spin. */
#define SHORTEST_SLEEP_NS 50000

/* One step of SplitMix64. */
static uint64_t mix(uint64_t x)
{
    uint64_t z = x + UINT64_C(0x9e3779b97f4a7c15);

    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

static uint64_t pattern(uint64_t key, size_t offset)
{
    return htole64(mix(key + offset));
}

/* Copies one word, or the left bytes of a last, short one. */
static void copy_word(void *to, const void *from, size_t left)
{
    if (left >= WORD)
        memcpy(to, from, WORD);
    else
        memcpy(to, from, left);
}

void kit_cpu_fill(void *data, size_t size, uint64_t seed)
{
    uint64_t key = mix(seed);

    for (size_t at = 0; at < size; at += WORD) {
        uint64_t word = pattern(key, at);

        copy_word((char *)data + at, &word, size - at);
    }
}

uint64_t kit_cpu_check(const void *data, size_t size, uint64_t seed)
{
    uint64_t key = mix(seed), wrong = 0;

    for (size_t at = 0; at < size; at += WORD) {
        uint64_t want = pattern(key, at), word = want;

        copy_word(&word, (const char *)data + at, size - at);
        for (word ^= want; word; word >>= 8)
            wrong += (word & 0xff) != 0;
    }
    return wrong;
}

void kit_cpu_transform(void *data, size_t size, uint64_t from, uint64_t to)
{
    uint64_t from_key = mix(from), to_key = mix(to);

    for (size_t at = 0; at < size; at += WORD) {
        uint64_t word = 0;

        copy_word(&word, (char *)data + at, size - at);
        word ^= pattern(from_key, at) ^ pattern(to_key, at);
        copy_word((char *)data + at, &word, size - at);
    }
}

uint64_t kit_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void kit_sleep_until(uint64_t time_ns)
{
    struct timespec until = {(time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S)};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void kit_sleep(uint64_t duration_ns)
{
    kit_sleep_until(kit_now_ns() + duration_ns);
}

static void pause_for(uint64_t duration_ns)
{
    uint64_t deadline = kit_now_ns() + duration_ns;

    while (kit_now_ns() < deadline)
        if (duration_ns >= SHORTEST_SLEEP_NS)
            kit_sleep_until(deadline);
}

static void run_fill(const union kit_value *values)
{
    kit_cpu_fill(values[0].pointer, values[1].number, values[2].number);
}

static void run_check(const union kit_value *values)
{
    uint64_t wrong = kit_cpu_check(values[0].pointer, values[1].number, values[2].number);

    if (wrong)
        __atomic_fetch_add((uint64_t *)values[3].pointer, wrong, __ATOMIC_SEQ_CST);
}

static void run_transform(const union kit_value *values)
{
    kit_cpu_transform(values[0].pointer, values[1].number, values[2].number, values[3].number);
}

static void run_keep_filling(const union kit_value *values)
{
    uint64_t deadline = kit_now_ns() + values[3].number;

    do {
        run_fill(values);
        if (values[4].pointer)
            __atomic_fetch_add((uint64_t *)values[4].pointer, 1, __ATOMIC_SEQ_CST);
        sched_yield();
    } while (kit_now_ns() < deadline);
}

static void run_delay(const union kit_value *values)
{
    pause_for(values[0].number);
}

static void run_gate(const union kit_value *values)
{
    uint64_t deadline = kit_now_ns() + values[1].number;

    while (!__atomic_load_n((uint64_t *)values[0].pointer, __ATOMIC_SEQ_CST) &&
           kit_now_ns() < deadline)
        pause_for(SHORTEST_SLEEP_NS);
}

static void run_stamp(const union kit_value *values)
{
    __atomic_store_n((uint64_t *)values[0].pointer, kit_now_ns(), __ATOMIC_SEQ_CST);
}

const struct kit_op_info kit_ops[KIT_OPS] = {
    [KIT_FILL] = {"kit_fill", "wnn", run_fill},
    [KIT_CHECK] = {"kit_check", "rnno", run_check},
    [KIT_TRANSFORM] = {"kit_transform", "wnnn", run_transform},
    [KIT_KEEP_FILLING] = {"kit_keep_filling", "wnnno", run_keep_filling},
    [KIT_DELAY] = {"kit_delay", "n", run_delay},
    [KIT_GATE] = {"kit_gate", "fn", run_gate},
    [KIT_STAMP] = {"kit_stamp", "o", run_stamp},
    [KIT_FAULT] = {"kit_fault", "o", run_stamp},
};
