/* Names, limits, compatibility, and structs that grow. */
#include "harness/harness.h"

#include <sys/stat.h>

#define HOST SIZED(gpuring_options, .memory = GPURING_MEMORY_HOST)

TEST(any_text_is_a_name, ANYWHERE)
{
    char longest[201], sibling[201];
    const char *names[] = {"a", ".", "..", "-r *", "%s%n", "$(x) `y`", "κάμερα", longest, sibling};

    snprintf(longest, sizeof(longest), "%0200d", 1);
    snprintf(sibling, sizeof(sibling), "%0200d", 2);
    for (int i = 0; i < COUNT(names); i++) {
        FAILS(open_ring(names[i], HOST, 0), -ENOENT, names[i]);
        OK(create_ring(names[i], SIZED(gpuring_options, .slots = 1 + i, .memory = HOST.memory)));
    }
    for (int i = 0; i < COUNT(names); i++) {
        OK(open_ring(names[i], HOST, 0));
        ck_assert_uint_eq(ring_memory().slots, 1 + i);
    }
    leave_all();
    ck_assert_int_eq(files_left(), 0);
}

TEST(a_bad_name_is_refused, ANYWHERE)
{
    char too_long[202];
    const char *names[] = {"", "a/b", "../a", "/", "a\nb", "\033[2J", "a\177", too_long, NULL};

    snprintf(too_long, sizeof(too_long), "%0201d", 1);
    for (int i = 0; i < COUNT(names); i++) {
        FAILS(create_ring(names[i], HOST), -EINVAL, "name");
        FAILS(open_ring(names[i], HOST, GPURING_FOREVER), -EINVAL, "name");
    }
    ck_assert_int_eq(files_left(), 0);
}

TEST(the_directory_may_be_longer_than_a_sockets_path, ANYWHERE)
{
    const char *directory = text("%s/%0200d", ring_directory(), 0);

    SYS(setenv("GPURING_DIR", directory, 1));
    FAILS(try_create(), -ENOTDIR, ring_directory());
    SYS(mkdir(ring_directory(), 0700));
    create();
    attach();
}

TEST(options_out_of_range_are_refused_with_the_limit, ANYWHERE)
{
    FAILS(try_create(.slot_size = (UINT64_C(1) << 40) + 1), -EINVAL, "slot_size");
    FAILS(try_create(.slot_size = UINT64_MAX), -EINVAL, "slot_size");
    FAILS(try_create(.slots = 4097), -EINVAL, "slots", "4096");
    FAILS(try_create(.stages = 16), -EINVAL, "stages", "15");
    FAILS(try_create(.metadata_size = 65537), -EINVAL, "metadata_size", "65536");
    FAILS(try_create(.memory = 2), -EINVAL, "memory");
    FAILS(try_create(.flags = 1U << 31), -EINVAL, "flag");
    FAILS(try_create(.unix_group = "no such group"), -EINVAL, "no such group");
    FAILS(try_create(.slot_size = UINT64_C(1) << 40, .slots = 4096), -ENOMEM);
    ck_assert_int_eq(files_left(), 0);

    create();
    FAILS(try_consumer(.role = GPURING_PRODUCER), -EINVAL, "role");
    FAILS(try_consumer(.flags = 1U << 31), -EINVAL, "flag");
    FAILS(try_consumer(.role = GPURING_STAGE), -EINVAL, "stage");
    FAILS(try_consumer(.max_holds = UINT32_MAX), -ENOSPC, "max_holds");
    FAILS(try_producer(.max_holds = UINT32_MAX), -ENOSPC, "max_holds");
    ck_assert_int_eq(members(), 0);
}

TEST(options_and_handles_may_be_null, ANYWHERE)
{
    struct gpuring_producer *writer;
    struct gpuring_consumer *reader;
    struct gpuring *ring;

    create();
    OK(gpuring_open(RING, NULL, 0, &ring));
    OK(gpuring_consumer_new(ring, NULL, &reader));
    OK(gpuring_producer_new(ring, NULL, &writer));
    gpuring_close(ring);
    send_frames(writer, 1);
    expect(reader, 0, 1);
    gpuring_producer_free(writer);
    gpuring_consumer_free(reader);
    gpuring_producer_free(NULL);
    gpuring_consumer_free(NULL);
    gpuring_close(NULL);
}

TEST(creating_joins_a_compatible_ring, ANYWHERE)
{
    create(.slots = 7, .stages = 1, .metadata_size = 1000);
    send_frames(producer(), 1);
    create(.stages = 1, .slot_size = 1);
    create(.stages = 1, .slots = 7, .metadata_size = 1000, .flags = GPURING_REPLACE);
    ck_assert_uint_eq(ring_status().published, 1);
    ck_assert_uint_eq(ring_memory().slot_size, FRAME_SIZE);
}

TEST(creating_names_both_shapes_when_they_differ, ANYWHERE)
{
    create(.slots = 77, .metadata_size = 333);
    FAILS(try_create(.slot_size = 20001), -EEXIST, "20000", "20001");
    FAILS(try_create(.slots = 66), -EEXIST, "77", "66");
    FAILS(try_create(.metadata_size = 334), -EEXIST, "333", "334");
    FAILS(try_create(.stages = 13), -EEXIST, "13");
    FAILS(try_create(.unix_group = text("%u", getegid())), -EEXIST, "group");
    if (backend != ON_HOST)
        FAILS(try_create(.memory = GPURING_MEMORY_HOST), -EEXIST, "host");
    ck_assert_uint_eq(ring_status().replaced, 0);
}

TEST(options_from_a_later_release_work_if_the_new_fields_are_zero, ANYWHERE)
{
    struct {
        struct gpuring_consumer_options known;
        uint64_t later;
    } options = {{.struct_size = sizeof(options), .role = GPURING_LATEST}, 0};
    struct gpuring_consumer *reader;

    create();
    OK(gpuring_consumer_new(me.ring, &options.known, &reader));
    ck_assert_uint_eq(consumer_info(reader).role, GPURING_LATEST);
    gpuring_consumer_free(reader);
    options.later = 1;
    ck_assert_int_lt(gpuring_consumer_new(me.ring, &options.known, &reader), 0);
    options.known.struct_size = 0;
    FAILS(gpuring_consumer_new(me.ring, &options.known, &reader), -EINVAL, "struct_size");
}

TEST(shorter_options_ask_for_the_defaults, ANYWHERE)
{
    struct gpuring_consumer_options options = {.role = GPURING_LOSSY, .max_holds = 5};

    options.struct_size = offsetof(struct gpuring_consumer_options, max_holds);
    create();
    OK(new_consumer(options));
    ck_assert_uint_eq(consumer_info(me.consumer).role, GPURING_LOSSY);
    ck_assert_uint_eq(consumer_info(me.consumer).max_holds, 2);
}

static int ask(int question, void *answer)
{
    struct gpuring_desc desc;

    switch (question) {
    case 0:
        return gpuring_get_memory(me.ring, answer);
    case 1:
        return gpuring_get_status(me.ring, answer);
    case 2:
        return gpuring_get_member(me.ring, producer_info(me.producer).id, answer);
    case 3:
        return gpuring_get_slot(me.ring, 0, answer);
    default:
        OK(gpuring_desc_image(&desc, GPURING_GRAY8, 1, 1, 0));
        return gpuring_image_plane(&desc.image, 0, answer);
    }
}

TEST_EACH(an_answer_fills_exactly_the_callers_struct, ANYWHERE, 5)
{
    enum { SHORTER = 16, LONGER = 1000 };
    _Alignas(uint64_t) unsigned char answer[LONGER + 1];

    create();
    OK(try_producer());
    for (uint32_t size = SHORTER; size <= LONGER; size += LONGER - SHORTER) {
        memset(answer, 0x5a, sizeof(answer));
        memcpy(answer, &size, sizeof(size));
        OK(ask(_i, answer));
        ck_assert_mem_eq(answer, &size, sizeof(size));
        ck_assert_uint_ne(answer[size - 1], 0x5a);
        ck_assert_uint_eq(answer[size], 0x5a);
    }
    memset(answer, 0, sizeof(answer));
    FAILS(ask(_i, answer), -EINVAL, "struct_size");
}

TEST(the_library_has_the_headers_version, ANYWHERE)
{
    ck_assert_str_eq(gpuring_version(), text("%d.%d.%d", GPURING_VERSION_MAJOR,
                                             GPURING_VERSION_MINOR, GPURING_VERSION_PATCH));
}
