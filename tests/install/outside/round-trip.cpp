// An outside C++ program: sends the library's version through a host ring, and prints it.
#include <gpuring.h>

#include <iostream>
#include <string>

int main()
{
    const std::string sent = gpuring_version();
    gpuring_options options{};
    options.struct_size = sizeof options;
    options.slot_size = sent.size();
    options.memory = GPURING_MEMORY_HOST;

    gpuring *ring;
    gpuring_producer *producer;
    gpuring_consumer *consumer;
    gpuring_frame *frame;
    if (gpuring_create("outside", &options, &ring) ||
        gpuring_producer_new(ring, nullptr, &producer) ||
        gpuring_consumer_new(ring, nullptr, &consumer) || gpuring_reserve(producer, 0, &frame) ||
        gpuring_copy_in(frame, sent.data(), sent.size(), nullptr, GPURING_NO_STREAM) ||
        gpuring_publish(frame, GPURING_NO_STREAM) ||
        gpuring_acquire(consumer, GPURING_NO_STREAM, GPURING_FOREVER, &frame)) {
        std::cerr << gpuring_error() << '\n';
        return 1;
    }
    std::cout << std::string(static_cast<const char *>(frame->data), frame->used) << '\n';
    gpuring_release(frame, GPURING_NO_STREAM);
    gpuring_consumer_free(consumer);
    gpuring_producer_free(producer);
    gpuring_close(ring);
}
