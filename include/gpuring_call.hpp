// gpuring for C++: calling a server in another process. Include gpuring.hpp.
#ifndef GPURING_CALL_HPP
#define GPURING_CALL_HPP

#include "gpuring_call.h"
#include "gpuring_frame.hpp"

namespace gpuringxx
{

// A request's frame, at either end. One that leaves scope before it is sent or answered is
// cancelled, which in a server fails the call.
class request : public frame
{
  public:
    request() = default;
    request(request &&) noexcept = default;

    request &operator=(request &&other) noexcept
    {
        if (this != &other)
            drop_if_in_stage();
        frame::operator=(std::move(other));
        return *this;
    }

    ~request()
    {
        drop_if_in_stage();
    }

    // The rest are for a server. These three are as gpuring_reply_add().
    gpuring_part add_reply(const gpuring_desc &desc)
    {
        return add(nullptr, &desc, 0);
    }

    gpuring_part add_reply(const std::string &name, const gpuring_desc &desc)
    {
        return add(detail::c_name(name), &desc, 0);
    }

    gpuring_part add_reply_bytes(std::uint64_t size)
    {
        return add(nullptr, nullptr, size);
    }

    // Sends what was added, behind the work on the frame's stream.
    void reply()
    {
        release();
    }

    // Some test frameworks take the name fail for a macro.
    void reply_with_error(const std::string &message)
    {
        check(gpuring_reply_fail(get(), message.c_str()));
        release();
    }

  private:
    friend class client;
    friend class server;

    request(gpuring_frame *held, gpuring_stream on, const std::shared_ptr<detail::member> &from)
        : frame(held, on, from)
    {
    }

    gpuring_part add(const char *name, const gpuring_desc *desc, std::uint64_t size)
    {
        auto part = detail::sized<gpuring_part>();
        check(gpuring_reply_add(get(), name, desc, size, &part));
        return part;
    }
};

// Threads may share it. Its requests and replies may outlive it.
class client
{
  public:
    client() = default;

    // Its frames go back on stream, which must outlive them. ring is as in gpuring_client_options.
    client(const std::string &name, gpuring_stream stream, gpuring_options ring = {},
           std::int64_t spin_ns = 0)
        : stream_(stream), writer_(std::make_shared<detail::member>(GPURING_STAGE, nullptr)),
          reader_(std::make_shared<detail::member>(GPURING_LOSSLESS, nullptr))
    {
        auto options = detail::sized<gpuring_client_options>();
        gpuring_client *handle = nullptr;
        ring.struct_size = sizeof ring;
        options.ring = &ring;
        options.spin_ns = spin_ns;
        check(gpuring_client_new(detail::c_name(name), &options, &handle));
        handle_.reset(handle);
    }

    // A request that starts as size bytes.
    [[nodiscard]] request reserve(std::uint64_t size, time_limit timeout = forever)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(writer_.get());
        check(gpuring_client_reserve(get(), size, timeout.ns(), &held));
        return {held, stream_, writer_};
    }

    [[nodiscard]] request reserve(const gpuring_desc &desc, time_limit timeout = forever)
    {
        request made =
            reserve(static_cast<std::uint64_t>(check(gpuring_desc_size(&desc))), timeout);
        made->desc = desc;
        return made;
    }

    // Gives the call's number. After EINVAL the request is still held.
    std::uint64_t send(request &sent)
    {
        std::uint64_t call = 0;
        sent.finish(gpuring_client_send(get(), sent.get(), sent.stream(), &call));
        return call;
    }

    // The reply to a call, or for 0 to the oldest. After ETIMEDOUT the call is still under way.
    [[nodiscard]] frame receive(std::uint64_t call = 0, time_limit timeout = forever)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(reader_.get());
        check(gpuring_client_receive(get(), &call, timeout.ns(), &held));
        return {held, stream_, reader_};
    }

    // Where the other would throw, this sets error and gives an empty frame. It sets a call of 0.
    [[nodiscard]] frame receive(std::uint64_t &call, time_limit timeout, std::error_code &error)
    {
        gpuring_frame *held = nullptr;
        int result = detail::take_failure(reader_.get());
        if (result == 0)
            result = gpuring_client_receive(get(), &call, timeout.ns(), &held);
        error = detail::error_of(result);
        return {held, stream_, reader_};
    }

    // Sends a request and receives its reply. A call that throws is over.
    [[nodiscard]] frame call(request &sent, time_limit timeout = forever)
    {
        const std::uint64_t number = send(sent);
        try {
            return receive(number, timeout);
        } catch (...) {
            gpuring_client_abandon(get(), number);
            throw;
        }
    }

    gpuring_client *get() const noexcept
    {
        return handle_.get();
    }

  private:
    gpuring_stream stream_ = nullptr;
    std::shared_ptr<detail::member> writer_,
        reader_; // the first cancels its frames, as a stage does
    detail::owner<gpuring_client, gpuring_client_free> handle_;
};

// Its requests may outlive it.
class server
{
  public:
    server() = default;

    // Its requests go back on stream, which must outlive them. Host clients' need no stream.
    server(const std::string &name, gpuring_stream stream, gpuring_server_options options = {})
        : stream_(stream), member_(std::make_shared<detail::member>(GPURING_STAGE, nullptr))
    {
        gpuring_server *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_server_new(detail::c_name(name), &options, &handle));
        handle_.reset(handle);
    }

    // As gpuring_server_take().
    [[nodiscard]] std::vector<request> take(std::uint32_t max_requests = 1,
                                            time_limit fill = std::chrono::seconds(0),
                                            time_limit timeout = forever)
    {
        std::vector<request> requests;
        detail::throw_failure(member_.get());
        check(take_into(requests, max_requests, fill, timeout));
        return requests;
    }

    // Where the other would throw, this sets error and gives no requests.
    [[nodiscard]] std::vector<request> take(std::uint32_t max_requests, time_limit fill,
                                            time_limit timeout, std::error_code &error)
    {
        std::vector<request> requests;
        int result = detail::take_failure(member_.get());
        if (result == 0)
            result = take_into(requests, max_requests, fill, timeout);
        error = detail::error_of(result);
        return requests;
    }

    gpuring_server *get() const noexcept
    {
        return handle_.get();
    }

  private:
    int take_into(std::vector<request> &requests, std::uint32_t max_requests, time_limit fill,
                  time_limit timeout)
    {
        std::vector<gpuring_frame *> held(max_requests);
        requests.reserve(max_requests); // so that nothing throws while a frame has no owner
        const int count =
            gpuring_server_take(get(), fill.ns(), timeout.ns(), held.data(), max_requests);
        held.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
        for (gpuring_frame *one : held)
            requests.push_back(request(one, stream_for(one), member_));
        return count > 0 ? 0 : count;
    }

    // Each client chooses its own memory, and a ring without CUDA refuses a stream.
    gpuring_stream stream_for(const gpuring_frame *held) const noexcept
    {
        auto memory = detail::sized<gpuring_memory>();
        return gpuring_frame_memory(held, &memory) == 0 && memory.gpu_ordinal < 0 ? nullptr
                                                                                  : stream_;
    }

    gpuring_stream stream_ = nullptr;
    std::shared_ptr<detail::member> member_;
    detail::owner<gpuring_server, gpuring_server_free> handle_;
};

} // namespace gpuringxx

#endif
