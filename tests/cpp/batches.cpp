// The converter and its batches.
#include "fixture.hpp"

#include <array>

constexpr std::uint32_t side = 4;
constexpr std::size_t row_size = std::size_t{3} * side * side;

static gx::converter make_converter(std::uint32_t flags = 0)
{
    gpuring_converter_options options{};
    options.flags = flags;
    options.height = options.width = side;
    options.element = GPURING_UINT8;
    options.memory = memory;
    return gx::converter(stream, options);
}

// A ring of two slots, with both of its ends.
struct camera {
    gx::ring ring = make_ring(2);
    gx::producer producer{ring, stream};
    gx::consumer consumer{ring, stream};

    // Gives an image of one level.
    gx::frame shoot(std::uint8_t level)
    {
        const std::vector<std::uint8_t> pixels(row_size, level);
        gx::frame frame = producer.reserve(patience);

        frame->desc = gx::image(GPURING_RGB24, side, side);
        gx::check(
            gpuring_copy_in(frame.get(), pixels.data(), row_size, nullptr, GPURING_NO_STREAM));
        frame.publish();
        return consumer.acquire(patience);
    }
};

static void assert_rows(const gx::batch &batch, const std::vector<std::uint8_t> &levels)
{
    std::vector<std::uint8_t> tensor(levels.size() * row_size);

    ck_assert_uint_eq(batch->count, levels.size());
    batch.download(tensor.data(), tensor.size());
    for (std::size_t i = 0; i < tensor.size(); i++)
        ck_assert_uint_eq(tensor[i], levels[i / row_size]);
}

START_TEST(converting_releases_the_frames)
{
    gx::converter converter = make_converter();
    camera source;

    for (std::uint8_t level = 0; level < 3; level++) {
        std::array<gx::frame, 2> frames{source.shoot(level), source.shoot(200)};
        assert_rows(converter.convert(frames), {level, 200});
        ck_assert(!frames[0] && !frames[1]);
    }
    assert_rows(converter.convert(source.shoot(9)), {9});
    ck_assert_uint_eq(converter.convert(std::vector<gx::frame>())->count, 0);
}

START_TEST(a_sets_frames_become_a_batch)
{
    gpuring_set_options options{};
    options.flags = GPURING_SET_LOSSLESS;
    gx::ring_set set({"cp*"}, stream, options);
    camera source;

    source.producer.wait_consumers(2, patience);
    (void)source.shoot(5);
    assert_rows(make_converter().convert(set.acquire(patience)), {5});
}

START_TEST(kept_frames_stay_held)
{
    gx::converter converter = make_converter(GPURING_CONVERT_KEEP_FRAMES);
    camera source;
    gx::frame frame = source.shoot(3);

    assert_rows(converter.convert(frame), {3});
    assert_rows(converter.convert(frame), {3});
    frame.release();
}

START_TEST(a_refusal_leaves_the_frames_held)
{
    gx::converter converter = make_converter();
    camera source;
    std::array<gx::frame, 2> frames{source.shoot(1), gx::frame()};

    ck_assert_int_eq(thrown_by([&] { converter.convert(frames); }), EINVAL);
    frames[1] = source.shoot(2);
    assert_rows(converter.convert(frames), {1, 2});
}

START_TEST(a_request_reaches_the_rows)
{
    const gpuring_rectangle outside{100, 100, 2, 2};
    gpuring_convert_request request{};
    camera source;

    request.crops = &outside;
    const gx::batch batch = make_converter().convert(source.shoot(1), request);
    ck_assert_uint_eq(batch->failed, 1);
    ck_assert_int_eq(batch->rows[0]->error, -ERANGE);

    const gpuring_box box{1, 0, 3, 2};
    request.crops = nullptr;
    request.boxes = &box;
    const gx::batch cut = make_converter().convert(source.shoot(2), request);
    const int64_t *shape = cut->tensor.shape;
    const gpuring_box back = gpuring_box_to_source(
        cut->rows[0], {0, 0, static_cast<double>(shape[3]), static_cast<double>(shape[2])});
    ck_assert(back.left == 1 && back.top == 0 && back.right == 3 && back.bottom == 2);
}

START_TEST(a_batch_goes_back_once_and_its_tensor_is_reused)
{
    gx::converter converter = make_converter();
    camera source;
    gx::batch first = converter.convert(source.shoot(1));
    const void *tensor = first->data;

    gx::batch second = std::move(first);
    ck_assert(!first && second); // NOLINT(bugprone-use-after-move)
    first = converter.convert(source.shoot(2));
    ck_assert_ptr_ne(first->data, tensor);
    assert_rows(second, {1});
    ck_assert(printed_by([&] {
                  if (_i)
                      second.release();
                  second = {};
              }).empty());
    ck_assert_int_eq(kit_stream_sync(work, stream), 0);
    ck_assert_ptr_eq(converter.convert(source.shoot(3))->data, tensor);
}

START_TEST(a_frame_on_another_stream_is_refused)
{
    gx::converter converter = make_converter();
    gx::converter keeper = make_converter(GPURING_CONVERT_KEEP_FRAMES);
    camera source;
    gx::frame frame = source.shoot(4);

    frame.set_stream(nullptr);
    ck_assert_int_eq(thrown_by([&] { converter.convert(frame); }), EINVAL);
    frame.set_stream(GPURING_NO_STREAM);
    ck_assert_int_eq(thrown_by([&] { keeper.convert(frame); }), EINVAL);
    assert_rows(converter.convert(frame), {4});
}

START_TEST(a_tensor_is_not_reused_before_its_stream_has_run)
{
    gx::converter converter = make_converter();
    camera source;
    volatile std::uint64_t *open;
    gx::batch batch = converter.convert(source.shoot(1));
    const void *tensor = batch->data;

    batch.set_stream(gated_stream(open));
    batch = {};
    batch = converter.convert(source.shoot(2));
    ck_assert(batch->data != tensor || kit_stream_query(work, stream) == -EINPROGRESS);
    *open = 1;
    assert_rows(batch, {2});
}

START_TEST(a_batch_that_cannot_go_back_says_so)
{
    gx::converter converter = make_converter();
    camera source;
    gx::batch batch = converter.convert(source.shoot(1));

    begin_capture();
    ck_assert_int_eq(thrown_by([&] { batch.release(); }), EINVAL);
    ck_assert(batch.get());
    ck_assert(printed_by([&] { batch = {}; }).find("giving back a batch") != std::string::npos);
    end_capture();
}

START_TEST(a_drive_runs_its_graph_on_each_frame)
{
    camera source;
    volatile std::uint64_t *runs;
    gpuring_graph graph;
    void *input;

    ck_assert_int_eq(kit_words_new(work, 1, &runs), 0);
    ck_assert_int_eq(kit_graph_begin(work, stream), 0);
    ck_assert_int_eq(kit_count(work, stream, runs), 0);
    ck_assert_int_eq(kit_graph_end(work, stream, &graph), 0);
    gx::check(gpuring_buffer_new(source.ring.get(), GPURING_MEMORY_DEVICE, slot_size, &input));
    gx::drive drive(source.consumer, graph, input, slot_size);
    ck_assert_int_eq(thrown_by([&] { (void)drive.acquire(1ms); }), ETIMEDOUT);
    send(source.producer, 0);
    send(source.producer, 1);
    source.producer = {};
    for (gx::frame &frame : drive)
        assert_pattern(input, slot_size, frame->source_number);
    ck_assert_uint_eq(*runs, 2);
    gpuring_buffer_free(source.ring.get(), input);
    kit_graph_free(work, graph);
}

void add_batch_tests(TCase *any, TCase *cuda)
{
    tcase_add_test(any, converting_releases_the_frames);
    tcase_add_test(any, a_sets_frames_become_a_batch);
    tcase_add_test(any, kept_frames_stay_held);
    tcase_add_test(any, a_refusal_leaves_the_frames_held);
    tcase_add_test(any, a_request_reaches_the_rows);
    tcase_add_loop_test(any, a_batch_goes_back_once_and_its_tensor_is_reused, 0, 2);
    if (cuda) {
        tcase_add_test(cuda, a_frame_on_another_stream_is_refused);
        tcase_add_test(cuda, a_tensor_is_not_reused_before_its_stream_has_run);
        tcase_add_test(cuda, a_batch_that_cannot_go_back_says_so);
    }
    tcase_add_test(cuda, a_drive_runs_its_graph_on_each_frame);
}
