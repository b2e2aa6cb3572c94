/* The way into a test guest. It runs commands and opens loopback connections for the host, and
 * carries them all over one serial port. tools/vm/relay.py is the other end. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum kind {
    READY,
    RUN,     /* value: the user; payload: a shell command */
    CONNECT, /* value: the port */
    DATA,
    STOP,  /* value: the signal for a command's process group */
    ENDED, /* value: a command's exit status, or minus its signal */
    REBOOT,
};

enum {
    MOST_STREAMS = 256,
    MOST_PAYLOAD = 32768,
};

struct frame {
    int32_t kind, stream, value, length;
};

/* A free entry has the id 0, a connection has no pid, and fd is -1 once the output has ended. */
static struct stream {
    int id, fd;
    pid_t pid;
} streams[MOST_STREAMS];

static int port;

static bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static void receive(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(port, (char *)bytes + done, size - done);
        if (count <= 0)
            errx(EXIT_FAILURE, "the host has gone");
        done += (size_t)count;
    }
}

static void send_frame(struct frame frame, const void *payload)
{
    if (!write_all(port, &frame, sizeof frame) || !write_all(port, payload, (size_t)frame.length))
        err(EXIT_FAILURE, "cannot write to the host");
}

static struct stream *find(int id)
{
    for (size_t i = 0; i < MOST_STREAMS; i++)
        if (streams[i].id == id)
            return &streams[i];
    return NULL;
}

static struct stream *add(int id, int fd)
{
    struct stream *stream = find(0);
    if (!stream)
        errx(EXIT_FAILURE, "more than %d streams are open", MOST_STREAMS);
    *stream = (struct stream){.id = id, .fd = fd};
    return stream;
}

static void end(struct stream *stream, int status)
{
    send_frame((struct frame){ENDED, stream->id, status, 0}, NULL);
    if (stream->fd >= 0)
        close(stream->fd);
    *stream = (struct stream){0};
}

/* False if the stream had nothing to pass on. */
static bool pass_output(struct stream *stream)
{
    static char bytes[MOST_PAYLOAD];
    ssize_t count = recv(stream->fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count > 0) {
        send_frame((struct frame){DATA, stream->id, 0, (int32_t)count}, bytes);
        return true;
    }
    if (count < 0 && errno == EAGAIN)
        return false;
    close(stream->fd);
    stream->fd = -1;
    if (!stream->pid)
        end(stream, 0);
    return false;
}

static _Noreturn void become_command(int fd, uid_t user, const char *command)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        dup2(fd, standard);
    if (setgroups(0, NULL) == 0 && setgid(user) == 0 && setuid(user) == 0)
        execl("/bin/sh", "sh", "-c", command, NULL);
    err(EXIT_FAILURE, "cannot start a shell as user %u", user);
}

static void run(int id, uid_t user, const char *command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        err(EXIT_FAILURE, "socketpair");
    pid_t pid = fork();
    if (pid < 0)
        err(EXIT_FAILURE, "fork");
    if (pid == 0)
        become_command(ends[1], user, command);
    close(ends[1]);
    add(id, ends[0])->pid = pid;
}

static void open_connection(int id, uint16_t number)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct stream *stream = add(id, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(stream->fd, (struct sockaddr *)&address, sizeof address) < 0)
        end(stream, errno);
}

static void stop(struct stream *stream, int number)
{
    if (!stream->pid)
        end(stream, 0);
    else if (kill(-stream->pid, number) < 0) /* it has yet to make its group */
        kill(stream->pid, number);
}

static void restart(void)
{
    if (getpid() == 1)
        reboot(RB_AUTOBOOT);
    execl("/bin/systemctl", "systemctl", "reboot", NULL);
    err(EXIT_FAILURE, "cannot run systemctl");
}

static void obey_host(void)
{
    static char payload[MOST_PAYLOAD + 1];
    struct frame frame;
    receive(&frame, sizeof frame);
    if (frame.length < 0 || frame.length > MOST_PAYLOAD)
        errx(EXIT_FAILURE, "the host sent a frame of %d bytes", frame.length);
    receive(payload, (size_t)frame.length);
    payload[frame.length] = '\0';

    struct stream *stream = find(frame.stream);
    if (frame.kind == RUN)
        run(frame.stream, (uid_t)frame.value, payload);
    else if (frame.kind == CONNECT)
        open_connection(frame.stream, (uint16_t)frame.value);
    else if (frame.kind == REBOOT)
        restart();
    else if (frame.kind == DATA && stream)
        write_all(stream->fd, payload, (size_t)frame.length);
    else if (frame.kind == STOP && stream)
        stop(stream, frame.value);
}

static void reap(int signals)
{
    struct signalfd_siginfo taken;
    if (read(signals, &taken, sizeof taken) < 0)
        err(EXIT_FAILURE, "cannot read a signal");
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (struct stream *stream = streams; stream < streams + MOST_STREAMS; stream++) {
            if (stream->pid != pid)
                continue;
            while (pass_output(stream))
                continue;
            end(stream, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
        }
}

static void serve_once(int signals)
{
    struct pollfd fds[2 + MOST_STREAMS] = {{port, POLLIN, 0}, {signals, POLLIN, 0}};
    for (size_t i = 0; i < MOST_STREAMS; i++)
        fds[2 + i] = (struct pollfd){streams[i].id ? streams[i].fd : -1, POLLIN, 0};
    if (poll(fds, 2 + MOST_STREAMS, -1) < 0)
        return;
    for (size_t i = 0; i < MOST_STREAMS; i++)
        if (fds[2 + i].revents)
            pass_output(&streams[i]);
    if (fds[1].revents)
        reap(signals);
    if (fds[0].revents)
        obey_host();
}

/* This program can reboot the machine, so it runs on no kernel but one that the harness started. */
static bool is_test_guest(void)
{
    char options[4096] = "";
    int fd = open("/proc/cmdline", O_RDONLY | O_CLOEXEC);
    bool marked =
        fd >= 0 && read(fd, options, sizeof options - 1) > 0 && strstr(options, " vgpu.test_guest");
    if (fd >= 0)
        close(fd);
    return marked;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !is_test_guest())
        errx(EXIT_FAILURE, "this runs only in a test guest, and takes its serial port");
    port = open(argv[1], O_RDWR | O_CLOEXEC);
    if (port < 0)
        err(EXIT_FAILURE, "cannot open %s", argv[1]);
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    int signals = signalfd(-1, &watched, SFD_CLOEXEC);
    send_frame((struct frame){.kind = READY}, NULL);
    for (;;)
        serve_once(signals);
}
