// gpuring for C++: a CUDA graph that each frame starts. Include gpuring.hpp.
#ifndef GPURING_DRIVE_HPP
#define GPURING_DRIVE_HPP

#include "gpuring_drive.h"
#include "gpuring_ring.hpp"

namespace gpuringxx
{

// A consumer's frames, each with a graph's run on it queued on the consumer's stream. The consumer
// must stay where it is while the drive is used.
class drive
{
  public:
    drive() = default;

    // Each frame is first copied to the size bytes at buffer, which the graph reads.
    drive(consumer &of, gpuring_graph graph, void *buffer, std::size_t size,
          gpuring_drive_options options = {})
        : drive(of, graph, with_buffer(options, buffer, size))
    {
    }

    drive(consumer &of, gpuring_graph graph, gpuring_drive_options options) : consumer_(&of)
    {
        gpuring_drive *handle = nullptr;
        options.struct_size = sizeof options;
        options.graph = graph;
        options.stream = of.stream_;
        check(gpuring_drive_new(of.get(), &options, &handle));
        handle_.reset(handle);
    }

    // These are as the consumer's.
    [[nodiscard]] frame acquire(time_limit timeout = forever)
    {
        return consumer_->acquire_by(get(), timeout);
    }

    [[nodiscard]] frame acquire(time_limit timeout, std::error_code &error)
    {
        return consumer_->acquire_by(get(), timeout, error);
    }

    consumer::iterator begin()
    {
        return consumer_->begin_by(get());
    }

    consumer::sentinel end() const noexcept
    {
        return {};
    }

    gpuring_drive *get() const noexcept
    {
        return handle_.get();
    }

  private:
    static gpuring_drive_options with_buffer(gpuring_drive_options options, void *buffer,
                                             std::size_t size)
    {
        options.buffer = buffer;
        options.size = size;
        return options;
    }

    consumer *consumer_ = nullptr;
    detail::owner<gpuring_drive, gpuring_drive_free> handle_;
};

} // namespace gpuringxx

#endif
