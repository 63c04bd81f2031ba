/* Frames of several named parts, and what a slot keeps between uses. */
#include "harness/harness.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "protocol/layout.h"

#define NO_STREAM GPURING_NO_STREAM

static struct gpuring_part part = {.struct_size = sizeof part};

static int try_add(const char *name, int64_t bytes)
{
    struct gpuring_desc desc;

    OK(gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, &bytes));
    return gpuring_add_part(me.frame, name, &desc, &part);
}

/* Each part is filled with the first letter of its name. */
static void add(const char *name, int64_t bytes)
{
    static char content[FRAME_SIZE];

    OK(try_add(name, bytes));
    memset(content, name[0], bytes);
    OK(gpuring_buffer_copy(me.ring, part.data, content, bytes, NO_STREAM));
}

/* Checks the held frame's parts, which are listed as name@offset+used. */
static void expect_parts(const char *wanted)
{
    static char content[FRAME_SIZE];
    char found[512] = "";
    uint32_t index = 0;

    for (; gpuring_get_part(me.frame, index, &part) == 0; index++) {
        ck_assert_uint_eq(part.index, index);
        ck_assert_ptr_eq(part.data, (char *)me.frame->data + part.offset);
        OK(gpuring_buffer_copy(me.ring, content, part.data, part.used, NO_STREAM));
        for (uint64_t i = 0; i < part.used && part.name[0]; i++)
            if (content[i] != part.name[0])
                ck_abort_msg("byte %d of part '%s' is wrong", (int)i, part.name);
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s@%d+%d",
                 index ? " " : "", part.name, (int)part.offset, (int)part.used);
    }
    ck_assert_str_eq(found, wanted);
    ck_assert_uint_eq(me.frame->parts, index);
    FAILS(gpuring_get_part(me.frame, index, &part), -ENOENT);
}

static void receive(struct gpuring_consumer *reader, const char *wanted)
{
    acquire(reader);
    expect_parts(wanted);
    OK(gpuring_release(me.frame, NO_STREAM));
}

static ACTION(receive_four_shapes)
{
    receive(me.consumer, "a@0+1000 b@1024+0 c@1024+1 d@1280+256");
    receive(me.consumer, "");
    receive(me.consumer, "d@0+0 a@0+20000 b@20224+0");
    receive(me.consumer, "x@0+7");
}

TEST(parts_change_from_frame_to_frame_and_reach_another_process, ANYWHERE)
{
    create(.slots = 1);
    struct peer *reader = start(consumer_peer(), receive_four_shapes, 0);

    reserve(producer());
    add("a", 1000), add("b", 0), add("c", 1), add("d", 256);
    OK(gpuring_publish(me.frame, NO_STREAM));
    OK(gpuring_publish(reserve(me.producer), NO_STREAM));
    reserve(me.producer);
    add("d", 0), add("a", FRAME_SIZE), add("b", 0);
    OK(gpuring_publish(me.frame, NO_STREAM));
    reserve(me.producer);
    add("x", 7);
    OK(gpuring_publish(me.frame, NO_STREAM));
    finish(reader);
}

TEST(the_first_part_is_the_frame, ANYWHERE)
{
    struct gpuring_desc image;

    create();
    OK(try_consumer());
    OK(gpuring_desc_image(&image, GPURING_NV12, 30, 20, 0));
    image.image.orientation = GPURING_ROTATE_90;
    OK(gpuring_add_part(reserve(producer()), "left", &image, NULL));
    image.image.orientation = GPURING_ROTATE_270;
    OK(gpuring_add_part(me.frame, "right/eye", &image, NULL));
    OK(gpuring_publish(me.frame, NO_STREAM));

    ck_assert_uint_eq(acquire(me.consumer)->used, 900);
    ck_assert_uint_eq(me.frame->desc.image.orientation, GPURING_ROTATE_90);
    OK(gpuring_find_part(me.frame, "left", &part));
    ck_assert_mem_eq(&part.desc, &me.frame->desc, sizeof image);
    OK(gpuring_find_part(me.frame, "right/eye", &part));
    ck_assert_mem_eq(&part.desc, &image, sizeof image);
    FAILS(gpuring_find_part(me.frame, "right", &part), -ENOENT, "'right'");

    OK(gpuring_get_slot_part(me.ring, me.frame->slot, 1, &part));
    ck_assert_str_eq(part.name, "right/eye");
    ck_assert_ptr_null(part.data);
    FAILS(gpuring_get_slot_part(me.ring, me.frame->slot, 2, &part), -ENOENT);
    FAILS(gpuring_get_slot_part(me.ring, me.frame->slot + 1, 0, &part), -ENOENT);
    OK(gpuring_release(me.frame, NO_STREAM));
}

static struct gpuring_consumer *stage, *reader;

static void start_with_a_stage(void)
{
    create(.stages = 1);
    stage = consumer(.role = GPURING_STAGE);
    reader = consumer();
    OK(try_producer());
}

static void give_the_stage_three_parts(void)
{
    reserve(me.producer);
    add("a", 300), add("b", 300), add("c", 300);
    OK(gpuring_publish(me.frame, NO_STREAM));
    acquire(stage);
}

static void expect_from_the_stage(const char *wanted)
{
    OK(gpuring_release(me.frame, NO_STREAM));
    receive(reader, wanted);
}

TEST(a_stage_attaches_a_part_to_a_plain_frame, ANYWHERE)
{
    start_with_a_stage();
    OK(gpuring_desc_image(&reserve(me.producer)->desc, GPURING_GRAY8, 30, 20, 0));
    OK(gpuring_publish(me.frame, NO_STREAM));
    acquire(stage);
    FAILS(gpuring_find_part(me.frame, "boxes", &part), -ENOENT);
    add("boxes", 16);
    expect_from_the_stage("@0+600 boxes@768+16");
}

TEST(a_stage_changes_moves_and_drops_parts, ANYWHERE)
{
    start_with_a_stage();
    give_the_stage_three_parts();
    expect_from_the_stage("a@0+300 b@512+300 c@1024+300");

    give_the_stage_three_parts();
    add("a", 512), add("b", 512), add("c", 5000);
    expect_from_the_stage("a@0+512 b@512+512 c@1024+5000");

    give_the_stage_three_parts();
    add("b", 513);
    FAILS(try_add("a", 513), -ENOSPC, "'a'", "cannot move");
    expect_from_the_stage("a@0+300 b@1536+513 c@1024+300");

    give_the_stage_three_parts();
    add("c", 1), add("d", 1); /* queued work may still be reading all of c */
    expect_from_the_stage("a@0+300 b@512+300 c@1024+1 d@1536+1");

    give_the_stage_three_parts();
    me.frame->parts = 2;
    expect_from_the_stage("a@0+300 b@512+300");
}

TEST(an_empty_part_grows_without_covering_the_next, ANYWHERE)
{
    create();
    reserve(producer());
    add("a", 1), add("b", 0), add("c", 0), add("b", 10), add("c", 10), add("d", 0);
    expect_parts("a@0+1 b@256+10 c@512+10 d@768+0");
    OK(gpuring_cancel(me.frame, NO_STREAM));
}

TEST(a_frame_that_grows_into_its_parts_never_shows_them_torn, ANYWHERE)
{
    start_with_a_stage();
    give_the_stage_three_parts();
    ck_assert_uint_eq(me.frame->capacity, 512);
    me.frame->desc.tensor.shape[0] = 513; /* as a stage that knows nothing of parts might */
    FAILS(gpuring_copy_in(me.frame, (char[513]){0}, 513, NULL, NO_STREAM), -EINVAL, "512");
    FAILS(gpuring_release(me.frame, NO_STREAM), -EINVAL, "513", "512");
    me.frame->parts = 1;
    OK(gpuring_release(me.frame, NO_STREAM));
    ck_assert_uint_eq(acquire(reader)->parts, 1);
    OK(gpuring_release(me.frame, NO_STREAM));

    give_the_stage_three_parts();
    me.frame->desc.tensor.shape[0] = 513;
    add("d", 1);
    FAILS(gpuring_release(me.frame, NO_STREAM), -EINVAL, "513", "512");
    me.frame->desc.tensor.shape[0] = 300;
    expect_from_the_stage("a@0+300 b@512+300 c@1024+300 d@1536+1");
}

TEST(what_cannot_be_added_is_named_and_changes_nothing, ANYWHERE)
{
    create();
    OK(try_consumer());
    reserve(producer());
    FAILS(try_add("a", FRAME_SIZE + 1), -ENOSPC, "'a'", "20001", "20000");
    add("a", 100);
    FAILS(try_add("b", FRAME_SIZE), -ENOSPC, "'b'", "20256");
    FAILS(try_add(NULL, 1), -EINVAL, "empty");
    FAILS(try_add("new\nline", 1), -EINVAL, "control character");
    FAILS(try_add(text("%064d", 0), 1), -EINVAL, "63 bytes");
    FAILS(gpuring_add_part(me.frame, "b", NULL, NULL), -EINVAL);
    FAILS(gpuring_add_part(me.frame, "b", &(struct gpuring_desc){0}, NULL), -EINVAL);
    expect_parts("a@0+100");
    for (int i = 1; i < GPURING_MAX_PARTS; i++)
        OK(try_add(text("%063d", i), 1));
    FAILS(try_add("b", 1), -ENOSPC, "64");
    me.frame->parts++;
    FAILS(gpuring_publish(me.frame, NO_STREAM), -EINVAL, "raised");
    me.frame->parts--;
    OK(gpuring_publish(me.frame, NO_STREAM));

    OK(gpuring_find_part(acquire(me.consumer), text("%063d", GPURING_MAX_PARTS - 1), &part));
    FAILS(try_add("a", 1), -EINVAL, "producers and stages");
    OK(gpuring_release(me.frame, NO_STREAM));
    FAILS(gpuring_get_part(me.frame, 0, &part), -EINVAL, "given back");
}

TEST(the_table_costs_nothing_until_used_and_is_checked, ANYWHERE)
{
    const char *path;
    struct stat file;

    create(.slots = 1);
    int fd = (int)SYS(find_descriptor(getpid(), "gpuring-control", &path));
    size_t block = ring_status().control_size;
    SYS(fstat(fd, &file));
    ck_assert_uint_eq(file.st_size, block);
    OK(try_consumer());
    attach(); /* which must not fill the hole before the member's history */
    SYS(fstat(fd, &file));
    ck_assert_uint_le(file.st_blocks * 512, block + 65536);
    reserve(producer());
    add("a", 1), add("b", 1);
    OK(gpuring_publish(me.frame, NO_STREAM));
    acquire(me.consumer);

    struct gr_part *entries =
        mmap(NULL, sizeof(struct gr_part_table), PROT_WRITE, MAP_SHARED, fd, (off_t)block);
    ck_assert_ptr_ne(entries, MAP_FAILED);
    struct gr_part good = entries[1], bad[] = {good, good, good, good, good, good};
    bad[0].offset = 257;
    bad[1].offset = -(uint64_t)GPURING_PART_ALIGN;
    bad[2].used = FRAME_SIZE;
    bad[3].used = UINT64_MAX;
    memset(bad[4].name, 'x', sizeof good.name);
    bad[5].name[0] = '\033';
    for (int i = 0; i < COUNT(bad); i++) {
        entries[1] = bad[i];
        FAILS(gpuring_get_part(me.frame, 1, &part), -EPROTO, "part 1");
    }
    entries[1] = good;
    entries[1].desc.tensor.shape[0] = FRAME_SIZE; /* which is then not believed */
    OK(gpuring_get_part(me.frame, 1, &part));
    ck_assert_uint_eq(part.desc.content, GPURING_BYTES);
    ck_assert_uint_eq(part.used, 1);
    OK(gpuring_release(me.frame, NO_STREAM));
}

static void expect_byte(uint64_t offset, char wanted)
{
    char found;

    OK(gpuring_buffer_copy(me.ring, &found, (char *)me.frame->data + offset, 1, NO_STREAM));
    ck_assert_int_eq(found, wanted);
}

static ACTION(write_and_hold)
{
    reserve(producer());
    add("c", 1);
}

TEST(a_slot_keeps_its_bytes_and_forgets_its_fields, ANYWHERE)
{
    create(.slots = 1);
    reserve(producer());
    if (backend == ON_HOST)
        expect_byte(FRAME_SIZE - 1, 0);
    add("a", FRAME_SIZE);
    memcpy(me.frame->metadata, "kept", me.frame->metadata_used = sizeof "kept");
    OK(gpuring_publish(me.frame, NO_STREAM));

    reserve(me.producer);
    ck_assert(!me.frame->parts && !me.frame->metadata_used && !me.frame->desc.content);
    add("b", 2);
    OK(gpuring_cancel(me.frame, NO_STREAM));
    kill_peer(in(in(spawn(), attach_only, 0), write_and_hold, 0));

    ck_assert_str_eq(reserve(me.producer)->metadata, "kept");
    expect_byte(0, 'c');
    expect_byte(1, 'b');
    expect_byte(FRAME_SIZE - 1, 'a');
    OK(gpuring_cancel(me.frame, NO_STREAM));
}
