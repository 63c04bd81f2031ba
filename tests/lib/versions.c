/* Meeting another release, or a damaged ring. */
#include "harness/harness.h"

#include <glob.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "discovery/handshake.h"
#include "protocol/layout.h"

#define OTHER_VERSION 7777

static int control_block(void)
{
    const char *path;

    return SYS(find_descriptor(getpid(), "gpuring-control", &path));
}

static ACTION(be_refused)
{
    const char *theirs = n ? text("%ld", n) : "";
    const char *ours = text("version %ld", (long)board->word[0]);

    FAILS(try_open(PATIENCE), -EPROTO, theirs, ours);
    FAILS(try_create(), -EPROTO, theirs, ours);
    FAILS(try_create(.flags = GPURING_REPLACE), -EPROTO, theirs, ours);
}

static ACTION(meet_a_changed_block)
{
    int block;
    struct gr_shape good, changed;

    create();
    OK(try_consumer());
    send_frames(producer(), 1);
    block = control_block();
    SYS(pread(block, &good, sizeof(good), 0));
    changed = good;
    if (n)
        changed.version = n;
    else
        changed.magic++;
    SYS(pwrite(block, &changed, sizeof(changed), 0));
    board->word[0] = GR_LAYOUT_VERSION;
    be_refused(n);

    SYS(pwrite(block, &good, sizeof(good), 0));
    attach();
    ck_assert_int_eq(members(), 2);
    expect(me.consumer, 0, 1);
}

TEST(another_layout_or_bad_magic_is_refused_and_the_ring_is_untouched, ANYWHERE)
{
    in(in(in(hire(), meet_a_changed_block, OTHER_VERSION), leave_ring, 0), meet_a_changed_block, 0);
}

static struct sockaddr_un address_of_a_member(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    glob_t found;

    ck_assert_int_eq(glob(text("%s/*/*", ring_directory()), 0, NULL, &found), 0);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", found.gl_pathv[0]);
    globfree(&found);
    return address;
}

static void send_welcome(int socket, uint32_t version, int block)
{
    struct gr_message message = {GR_MAGIC, version, GR_WELCOME, .sender = 1, .generations = 1};
    int fds[] = {block, block, block};
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(fds))] = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){&message, sizeof(message)},
                            .msg_iovlen = 1,
                            .msg_control = rights,
                            .msg_controllen = sizeof(rights)};

    *CMSG_FIRSTHDR(&packet) = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(fds)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&packet)), fds, sizeof(fds));
    SYS(sendmsg(socket, &packet, MSG_NOSIGNAL));
}

/* The test takes a dead member's socket, and answers in its stead. */
TEST_EACH(another_handshake_or_a_short_block_is_refused, ANYWHERE, 4)
{
    size_t length = (size_t[]){0, 0, 10, 5000}[_i];
    struct peer *member = in(spawn(), create_host_ring, 0), *newcomer;
    struct sockaddr_un address = address_of_a_member();
    int listener = SYS(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    int block = SYS(memfd_create("short", MFD_CLOEXEC));
    char bytes[5000];

    attach();
    SYS(pread(control_block(), bytes, length, 0));
    SYS(write(block, bytes, length));
    leave_all();
    kill_peer(member);
    SYS(unlink(address.sun_path));
    SYS(bind(listener, (struct sockaddr *)&address, sizeof(address)));
    SYS(listen(listener, 1));

    board->word[0] = (long[]){GR_HANDSHAKE_VERSION, GR_LAYOUT_VERSION}[_i > 0];
    newcomer = start(spawn(), be_refused, _i ? 0 : OTHER_VERSION);
    while (!finished(newcomer, MS))
        if (readable(listener, 0)) {
            int caller = SYS(accept4(listener, NULL, NULL, SOCK_CLOEXEC));

            if (read(caller, bytes, sizeof(bytes)) > 0)
                send_welcome(caller, _i ? GR_HANDSHAKE_VERSION : OTHER_VERSION, block);
            close(caller);
        }
    close(listener);
    close(block);
}

TEST(a_member_tells_another_release_its_version_and_goes_on, ANYWHERE)
{
    struct gr_message message = {GR_MAGIC, OTHER_VERSION, GR_ASK, .sender = 1};
    int caller = SYS(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    struct sockaddr_un address;

    create();
    address = address_of_a_member();
    SYS(connect(caller, (struct sockaddr *)&address, sizeof(address)));
    SYS(write(caller, &message, sizeof(message)));
    ck_assert_int_eq(read(caller, &message, sizeof(message)), sizeof(message));
    ck_assert_uint_eq(message.version, GR_HANDSHAKE_VERSION);
    ck_assert_uint_eq(message.kind, GR_REFUSED);
    close(caller);
    attach();
}
