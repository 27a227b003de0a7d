#include "sandbox-lite/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PARCEL_MAX * sizeof(int))];
};

void parcel_close(struct parcel *parcel)
{
    while (parcel->count > 0)
        drop_fd(&parcel->fds[--parcel->count]);
}

bool channel_send(int channel, const struct message *message, const struct parcel *parcel)
{
    struct iovec body = { (void *)message, sizeof *message };
    struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };
    union control control = { .bytes = { 0 } };
    if (parcel != NULL) {
        size_t size = parcel->count * sizeof(int);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(size);
        memcpy(CMSG_DATA(&control.header), parcel->fds, size);
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL)) >= 0;
}

bool channel_receive(int channel, struct message *message, struct parcel *parcel)
{
    struct iovec body = { message, sizeof *message };
    struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };
    union control control = { .bytes = { 0 } };
    if (parcel != NULL) {
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_LEN(sizeof parcel->fds);
    }
    /* ECONNRESET says, once, that the other end left with a message unread. Its own still count. */
    ssize_t got;
    do
        got = recvmsg(channel, &packet, MSG_CMSG_CLOEXEC);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    if (got < 0)
        return false;
    if (parcel != NULL && control.header.cmsg_type == SCM_RIGHTS) {
        parcel->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(parcel->fds, CMSG_DATA(&control.header), parcel->count * sizeof(int));
    }
    if (got != sizeof *message || (packet.msg_flags & MSG_CTRUNC)) {
        errno = got == 0 ? EPIPE : EMFILE;
        return false;
    }
    message->error.text[sizeof message->error.text - 1] = '\0';
    return true;
}

bool channel_accept(int channel, enum message_kind kind, struct message *message)
{
    return recv(channel, message, sizeof *message, MSG_PEEK) == sizeof *message &&
           message->kind == kind && channel_receive(channel, message, NULL);
}
