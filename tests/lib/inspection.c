/* Looking inside a ring. */
#include "harness/harness.h"

#include <sys/stat.h>

static struct gpuring_member_info member_in(const struct peer *peer)
{
    struct gpuring_member_info info = SIZED(gpuring_member_info);

    for (uint32_t id = 0; id < ring_status().member_ids; id++)
        if (gpuring_get_member(me.ring, id, &info) == 0 && info.pid == peer->pid)
            return info;
    ck_abort_msg("the peer is no member");
}

TEST(the_memory_query_describes_the_slots, ANYWHERE)
{
    struct gpuring_memory memory;
    struct stat file;

    create(.slot_size = 4097, .slots = 3, .metadata_size = 1000);
    attach();
    OK(try_consumer());
    memory = ring_memory();
    ck_assert_uint_eq(memory.kind, memory_kind());
    ck_assert_uint_eq(memory.slots, 3);
    ck_assert_uint_eq(memory.slot_size, 4097);
    ck_assert_uint_eq(memory.slot_stride, 8192);
    ck_assert_uint_ge(memory.size, 3 * 8192);
    ck_assert_uint_eq(memory.metadata_size, 1000);
    ck_assert_int_eq(memory.gpu_ordinal, backend == ON_HOST ? -1 : 0);
    ck_assert_int_eq(!memcmp(memory.gpu_uuid, (char[16]){0}, 16), backend == ON_HOST);
    ck_assert_uint_eq((uintptr_t)memory.base % 4096, 0);
    ck_assert_ptr_null(memory.writable_base);
    SYS(fstat(memory.fd, &file));

    send_frames(producer(), 1);
    ck_assert_ptr_eq(reserve(me.producer)->data, (char *)ring_memory().writable_base + 8192);
    publish(me.frame);
}

TEST(a_default_ring_has_ten_slots_and_a_small_control_block, ANYWHERE)
{
    create();
    ck_assert_uint_eq(ring_memory().slots, 10);
    ck_assert_uint_eq(ring_status().stages, 0);
    ck_assert_uint_gt(ring_status().control_size, 0);
    ck_assert_uint_le(ring_status().control_size, 1 << 20);
    ck_assert_int_eq(ring_status().gpu_name[0] == '\0', backend == ON_HOST);
}

TEST(members_are_shown_with_the_one_that_holds_the_producer_up, ANYWHERE)
{
    struct gpuring_member_info info;
    struct peer *slow;

    create(.slots = 4);
    send_frames(producer(), 2);
    slow = consumer_peer(.max_holds = 3);
    OK(try_consumer());
    send_frames(me.producer, 4);
    expect(me.consumer, 2, 4);
    stop_peer(in(slow, hold_n, 1));

    ck_assert_uint_eq(ring_status().producers, 1);
    ck_assert_uint_eq(ring_status().consumers, 2);
    ck_assert_uint_eq(ring_status().published, 6);
    ck_assert_uint_eq(ring_status().full, 1);
    ck_assert_int_eq(ring_status().absent_stage, -1);
    info = member_in(slow);
    ck_assert_uint_eq(info.role, GPURING_LOSSLESS);
    ck_assert(info.blocking && !info.leaving && info.process[0]);
    ck_assert(info.holds == 1 && info.max_holds == 3);
    ck_assert(info.first == 2 && info.next == 3 && info.received == 1);
    ck_assert_uint_eq(consumer_info(me.consumer).blocking, 0);
    ck_assert_uint_eq(producer_info(me.producer).role, GPURING_PRODUCER);
    ck_assert_uint_eq(producer_info(me.producer).published, 6);

    continue_peer(slow);
    in(slow, release_it, 0);
    ck_assert_uint_eq(ring_status().full, 0);
    ck_assert_uint_eq(member_in(slow).blocking, 0);
    dismiss(slow);
    FAILS(gpuring_get_member(me.ring, info.id, &info), -ENOENT);
    FAILS(gpuring_get_member(me.ring, UINT32_MAX, &info), -ENOENT);
}

TEST(a_freed_consumer_is_leaving_while_it_holds_a_frame, ANYWHERE)
{
    struct gpuring_member_info info;

    create();
    info = consumer_info(consumer());
    send_frames(producer(), 1);
    acquire(me.consumer);
    leave(me.consumer);
    OK(gpuring_get_member(me.ring, info.id, &info));
    ck_assert(info.leaving && info.holds == 1);
    ck_assert_uint_eq(ring_status().consumers, 0);
    release(me.frame);
    FAILS(gpuring_get_member(me.ring, info.id, &info), -ENOENT);
}

TEST(a_slot_goes_through_its_states, ANYWHERE)
{
    struct gpuring_consumer *reader;
    struct gpuring_slot_info info;
    struct gpuring_desc desc;

    create(.slots = 1, .stages = 1);
    reader = consumer();
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_EMPTY);
    OK(gpuring_desc_image(&desc, GPURING_RGB24, 5, 5, 0));
    reserve(producer())->desc = desc;
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_WRITING);
    ck_assert_uint_eq(slot_info(0).holders, UINT64_C(1) << producer_info(me.producer).id);
    publish(me.frame);
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_PENDING);
    pass_on(acquire(consumer(.role = GPURING_STAGE)));
    settle();
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_UNREAD);

    acquire(reader);
    info = slot_info(0);
    ck_assert_uint_eq(info.state, GPURING_SLOT_HELD);
    ck_assert_uint_eq(info.holders, UINT64_C(1) << consumer_info(reader).id);
    ck_assert_int_eq(info.publish_time_ns, me.frame->publish_time_ns);
    ck_assert_uint_eq(info.used, 75);
    ck_assert_mem_eq(&info.desc, &desc, sizeof(desc));
    release(me.frame);
    settle();
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_FREE);
    FAILS(gpuring_get_slot(me.ring, 1, &info), -EINVAL);
}

TEST(a_slot_shows_the_work_that_is_queued_on_it, NEEDS_CUDA)
{
    create(.slots = 1);
    OK(try_consumer());
    OK(try_producer());
    stall(WRITING);
    send_frames(me.producer, 1);
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_PENDING);
    unstall(WRITING);
    stall(READING);
    release(acquire(me.consumer));
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_HELD);
    ck_assert_uint_eq(consumer_info(me.consumer).blocking, 1);
}

static int note_name(const char *name, void *names)
{
    snprintf(names, 100, "%s", text("%s[%s]", (char *)names, name));
    return !strcmp(name, "last") ? 7 : 0;
}

TEST(living_rings_are_listed_in_order_of_name, ANYWHERE)
{
    static const char *const created[] = {"b", "a b", ".hidden", "last", "unreached"};
    struct gpuring_options options = SIZED(gpuring_options, .memory = GPURING_MEMORY_HOST);
    char names[100] = "";

    kill_peer(in(spawn(), create_host_ring, 0));
    ck_assert_int_eq(gpuring_list(note_name, names), 0);
    ck_assert_str_eq(names, "");
    for (int i = 0; i < COUNT(created); i++)
        OK(create_ring(created[i], options));
    OK(open_ring("b", options, 0));
    ck_assert_int_eq(gpuring_list(note_name, names), 7);
    ck_assert_str_eq(names, "[.hidden][a b][b][last]");
}

TEST(probing_describes_the_rings_gpu, NEEDS_CUDA)
{
    struct gpuring_gpu_info info = SIZED(gpuring_gpu_info);
    struct gpuring_status status;
    struct gpuring_memory memory;

    create();
    status = ring_status(), memory = ring_memory();
    OK(gpuring_probe(NULL, &info));
    ck_assert(info.can_export && info.stream_ops && info.ordinal == 0);
    ck_assert_int_ge(info.driver_version, 11000);
    ck_assert(info.memory_free > 0 && info.memory_free <= info.memory_total);
    ck_assert_str_eq(info.name, status.gpu_name);
    ck_assert_mem_eq(info.uuid, memory.gpu_uuid, 16);
    FAILS(gpuring_probe("99", &info), -ENODEV, "99");
    ck_assert_int_eq(info.ordinal, -1);
    ck_assert_int_ge(info.driver_version, 11000);
}
