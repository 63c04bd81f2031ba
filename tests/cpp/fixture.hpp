// What the tests of gpuring.hpp share. Each test runs in a process of its own.
#ifndef FIXTURE_HPP
#define FIXTURE_HPP

#include <check.h>
#undef fail // Check's old macro breaks the standard streams
#include <gpuring.hpp>

#include <functional>
#include <string>

extern "C" {
#include "kit.h"
}

namespace gx = gpuringxx;
using namespace std::chrono_literals;

constexpr std::size_t slot_size = 4096;
constexpr auto patience = 30s;

extern gpuring_memory_kind memory;
extern struct kit *work;
extern gpuring_stream stream;

void add_frame_tests(TCase *any, TCase *cuda);
void add_failure_tests(TCase *any, TCase *cuda);
void add_set_tests(TCase *any, TCase *cuda);
void add_call_tests(TCase *any, TCase *cuda);
void add_batch_tests(TCase *any, TCase *cuda);

// These make a ring on the backend's memory. The second is named "cpp".
gx::ring make_ring(const std::string &name, std::uint32_t slots, std::uint32_t stages = 0,
                   std::uint32_t flags = 0);
gx::ring make_ring(std::uint32_t slots, std::uint32_t stages = 0, std::uint32_t flags = 0);

gx::consumer make_consumer(const gx::ring &ring, gpuring_role role, std::uint32_t flags = 0);

// Publishes the pattern of a seed, with the seed as its source number.
void send(gx::producer &producer, std::uint64_t seed);

void assert_pattern(const void *data, std::size_t size, std::uint64_t seed);

// Checks and releases the next frame.
void receive(gx::consumer &consumer, std::uint64_t seed);

std::uint64_t published(const gx::ring &ring);

// A new stream, whose work waits until *open is set.
gpuring_stream gated_stream(volatile std::uint64_t *&open);

void begin_capture();
void end_capture();

// What action writes on standard error.
std::string printed_by(const std::function<void()> &action);

// The errno that action throws, or 0.
template <class Action> int thrown_by(Action action)
{
    try {
        action();
    } catch (const std::system_error &error) {
        ck_assert(error.code().category() == std::generic_category());
        return error.code().value();
    }
    return 0;
}

[[noreturn]] inline void give_up()
{
    throw std::system_error(EDOM, std::generic_category());
}

#endif
