/* Checked calls, and the handles that this process has open. */
#include "harness.h"

#include <ctype.h>
#include <stdarg.h>

#define MAX_HANDLES 256

enum kind { A_RING, A_PRODUCER, A_CONSUMER };

struct self me;

static struct {
    void *handle;
    enum kind kind;
} owned[MAX_HANDLES];

static void fail_at(const char *file, int line, const char *message)
{
    _ck_assert_failed(file, line, message, NULL);
}

const char *system_error(void)
{
    return strerror(errno);
}

long succeeded(long result, const char *call, const char *(*error)(void), const char *file,
               int line)
{
    if (result < 0)
        fail_at(file, line, text("%s gave %ld: %s", call, result, error()));
    return result;
}

void failed(const char *file, int line, const char *call, long result, int code, ...)
{
    const char *message = gpuring_error(), *missing;
    va_list texts;

    if (result != code)
        fail_at(file, line,
                text("%s gave %ld, not %d: %s", call, result, code, result < 0 ? message : ""));
    if (!*message)
        fail_at(file, line, text("%s left no message", call));
    for (const char *c = message; *c; c++)
        if (iscntrl((unsigned char)*c))
            fail_at(file, line, text("%s left a control character in its message", call));

    va_start(texts, code);
    while ((missing = va_arg(texts, const char *)) && strstr(message, missing))
        ;
    va_end(texts);
    if (missing)
        fail_at(file, line, text("%s does not mention \"%s\": %s", call, missing, message));
}

static int own(void *handle, enum kind kind)
{
    int i = 0;

    while (owned[i].handle)
        ck_assert_int_lt(++i, MAX_HANDLES);
    owned[i].handle = handle;
    owned[i].kind = kind;
    if (kind == A_RING)
        me.ring = handle;
    else if (kind == A_PRODUCER)
        me.producer = handle;
    else
        me.consumer = handle;
    return 0;
}

static void disown(int i)
{
    void *handle = owned[i].handle;

    owned[i].handle = NULL;
    if (owned[i].kind == A_RING)
        gpuring_close(handle);
    else if (owned[i].kind == A_PRODUCER)
        gpuring_producer_free(handle);
    else
        gpuring_consumer_free(handle);
}

void leave(void *handle)
{
    int i = 0;

    while (owned[i].handle != handle)
        ck_assert_int_lt(++i, MAX_HANDLES);
    if (handle == me.ring)
        me.ring = NULL;
    disown(i);
}

void leave_all(void)
{
    for (int i = MAX_HANDLES - 1; i >= 0; i--)
        if (owned[i].handle)
            disown(i);
    me = (struct self){0};
}

uint32_t memory_kind(void)
{
    return backend == ON_HOST ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE;
}

int create_ring(const char *name, struct gpuring_options options)
{
    struct gpuring *ring;
    int error;

    options.memory = options.memory ? options.memory : memory_kind();
    options.slot_size =
        options.slot_size || options.flags & GPURING_GROW ? options.slot_size : FRAME_SIZE;
    error = gpuring_create(name, &options, &ring);
    return error ? error : own(ring, A_RING);
}

int open_ring(const char *name, struct gpuring_options options, int64_t timeout_ns)
{
    struct gpuring *ring;
    int error = gpuring_open(name, &options, timeout_ns, &ring);

    return error ? error : own(ring, A_RING);
}

int new_producer(struct gpuring_producer_options options)
{
    struct gpuring_producer *made;
    int error = gpuring_producer_new(me.ring, &options, &made);

    return error ? error : own(made, A_PRODUCER);
}

int new_consumer(struct gpuring_consumer_options options)
{
    struct gpuring_consumer *made;
    int error = gpuring_consumer_new(me.ring, &options, &made);

    return error ? error : own(made, A_CONSUMER);
}

struct gpuring_memory ring_memory(void)
{
    struct gpuring_memory memory = SIZED(gpuring_memory);

    OK(gpuring_get_memory(me.ring, &memory));
    return memory;
}

struct gpuring_memory newest_memory(void)
{
    struct gpuring_memory memory = SIZED(gpuring_memory);

    OK(gpuring_describe_memory(me.ring, &memory));
    return memory;
}

struct gpuring_status ring_status(void)
{
    struct gpuring_status status = SIZED(gpuring_status);

    OK(gpuring_get_status(me.ring, &status));
    return status;
}

struct gpuring_slot_info slot_info(uint32_t slot)
{
    struct gpuring_slot_info info = SIZED(gpuring_slot_info);

    OK(gpuring_get_slot(me.ring, slot, &info));
    return info;
}

struct gpuring_member_info producer_info(struct gpuring_producer *producer)
{
    struct gpuring_member_info info = SIZED(gpuring_member_info);

    OK(gpuring_producer_info(producer, &info));
    return info;
}

struct gpuring_member_info consumer_info(struct gpuring_consumer *consumer)
{
    struct gpuring_member_info info = SIZED(gpuring_member_info);

    OK(gpuring_consumer_info(consumer, &info));
    return info;
}

int members(void)
{
    int count = 0;

    for (uint32_t id = ring_status().member_ids; id-- > 0;)
        count += gpuring_get_member(me.ring, id, &SIZED(gpuring_member_info)) == 0;
    return count;
}

static int count_ring(const char *name, void *count)
{
    (void)name;
    ++*(int *)count;
    return 0;
}

int try_count_rings(void)
{
    int count = 0, error = gpuring_list(count_ring, &count);

    return error ? error : count;
}
