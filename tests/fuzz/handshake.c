/* Peers that say anything, with any descriptors, neither upset an attachment nor make it leak.
 *
 * The input is a series of actions on a few connections. One goes straight to the function that
 * receives messages, as a joiner's does, and the rest to a member's service. */
#include "discovery/handshake.h"
#include "base/fork_safe.h"
#include "discovery/peers.h"
#include "discovery/service_thread.h"
#include "fuzz.h"

#include <dirent.h>
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECTIONS 4
#define MOST_FDS 5
#define SELF 1
#define RING_ID 2

enum action { SEND_BYTES, SEND_MESSAGE, HANG_UP, CONNECT, ACTIONS };

static struct gr_ring_dir dir;
static struct gr_shared_files files;
static struct gr_peers peers;

/* Stand-ins for the pidfds of a live process and a dead one. */
static int gifts[2];

static void close_dir(void)
{
    gr_ring_dir_close(&dir);
}

static void set_up(void)
{
    struct gr_shape shape = {
        .ring_id = RING_ID,
        .created_ns = 1,
        .max_slot_size = 1,
        .slots = 1,
        .memory_kind = GPURING_MEMORY_HOST,
    };
    char name[32];

    snprintf(name, sizeof(name), "fuzz-%d", getpid());
    REQUIRE(!gr_ring_dir_init(&dir, name) && !gr_ring_dir_make(&dir, GR_NO_GROUP));
    atexit(close_dir);
    files = GR_SHARED_FILES_CLOSED;
    REQUIRE(!gr_shared_files_create_control(&files, &shape, (uint64_t)getpid()));
    gr_generations_add(&files.generations, 0,
                       gr_shared_files_create_host_memory(GR_SLOT_ALIGN, false));
    REQUIRE(files.generations.fds[0] >= 0);
    /* The lock keeps the thread out for good, so that each input takes the same steps. */
    REQUIRE(!gr_loop_retain(&gr_service_thread));
    gr_loop_lock(&gr_service_thread);
    gifts[0] = eventfd(0, 0);
    gifts[1] = eventfd(1, 0);
}

static int count_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;

    REQUIRE(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

/* Gives our end. The other is the library's, which must know of it. */
static int open_connection(int *theirs)
{
    int ends[2];

    gr_fd_begin();
    REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
    *theirs = gr_fd_end(ends[1]);
    return ends[0];
}

static void send_packet(int socket, void *bytes, size_t size, uint8_t choice)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MOST_FDS * sizeof(int))];
    } rights = {.bytes = {0}};
    struct iovec body = {bytes, size};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    size_t count = choice / 2 % (MOST_FDS + 1);

    if (count) {
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
        rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        for (size_t i = 0; i < count; i++)
            memcpy(rights.bytes + CMSG_LEN(i * sizeof(int)), &gifts[choice % 2], sizeof(int));
    }
    sendmsg(socket, &packet, MSG_NOSIGNAL);
}

static void speak(struct input *input, int socket, enum action action)
{
    struct gr_message message = {.magic = GR_MAGIC, .version = GR_HANDSHAKE_VERSION};
    uint8_t bytes[UINT8_MAX], choice = take_byte(input);

    if (action == SEND_BYTES) {
        send_packet(socket, bytes, take_bytes(input, bytes, take_byte(input)), choice);
        return;
    }
    message.kind = take_byte(input) % (GR_GROWN + 2);
    message.generations = choice >> 6;
    message.sender = take_byte(input) % 4;
    message.ring_id = take_byte(input) % 4;
    message.created_ns = take_byte(input) % 4;
    send_packet(socket, &message, sizeof(message), choice);
}

static void receive_as_joiner(int socket)
{
    struct gr_message message;
    int fds[GR_MESSAGE_FDS];
    int error = gr_handshake_receive(socket, 0, &message, fds);

    if (error) {
        REQUIRE(fds[0] < 0 && fds[1] < 0 && fds[2] < 0);
        REQUIRE(error == -EAGAIN || error == -EPIPE || *gpuring_error());
        return;
    }
    REQUIRE(message.magic == GR_MAGIC && message.version == GR_HANDSHAKE_VERSION);
    REQUIRE(message.kind >= GR_ASK && message.kind <= GR_GROWN);
    REQUIRE(message.kind != GR_WELCOME || (fds[0] >= 0 && fds[1] >= 0));
    for (int i = 0; i < GR_MESSAGE_FDS; i++)
        gr_fd_close(&fds[i]);
}

static void serve_once(void)
{
    while (gr_loop_step(&gr_service_thread)) {
    }
    /* Connections that have hung up take no room. */
    REQUIRE(peers.count < CONNECTIONS * 2);
}

static void reconnect(int *ours)
{
    int theirs;

    *ours = open_connection(&theirs);
    gr_peers_accept(&peers, theirs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    int ours[CONNECTIONS], joiner, descriptors;

    if (!files.block)
        set_up();
    descriptors = count_descriptors();
    files.control.header->replaced = 0;
    gr_peers_init(&peers, &dir, &files, SELF);
    ours[0] = open_connection(&joiner);
    for (int i = 1; i < CONNECTIONS; i++)
        reconnect(&ours[i]);

    while (input.size) {
        uint8_t choice = take_byte(&input);
        enum action action = choice % ACTIONS;
        int *socket = &ours[choice / ACTIONS % CONNECTIONS];

        if (action == SEND_BYTES || action == SEND_MESSAGE) {
            speak(&input, *socket, action);
        } else if (*socket >= 0) {
            close(*socket);
            *socket = -1;
        } else if (action == CONNECT && socket != ours) {
            reconnect(socket);
        }
        receive_as_joiner(joiner);
        serve_once();
    }

    for (int i = 0; i < CONNECTIONS; i++)
        close(ours[i]);
    gr_fd_close(&joiner);
    gr_peers_close(&peers);
    REQUIRE(count_descriptors() == descriptors);
    return 0;
}
