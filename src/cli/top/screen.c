#include "cli/top/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

/* The second screen with no cursor, and back. */
#define TAKE "\033[?1049h\033[?25l"
#define GIVE_BACK "\033[m\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

static struct termios usual;
static bool has_keys;
static sigset_t while_waiting;
static volatile sig_atomic_t told_to_stop;

bool screen_is_there(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

/* A terminal that cannot be written to is gone, and has nothing to restore. */
static void send_text(const char *text)
{
    ssize_t written = write(STDOUT_FILENO, text, strlen(text));
    (void)written;
}

static void take(void)
{
    has_keys = tcgetattr(STDIN_FILENO, &usual) == 0;
    struct termios keys = usual;
    keys.c_lflag &= ~(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    send_text(TAKE);
}

void screen_leave(void)
{
    send_text(GIVE_BACK);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
}

/* The handler is for one use, so the signal then does what it usually does. */
static void leave_and_die(int number)
{
    screen_leave();
    raise(number);
}

static void note_signal(int number)
{
    if (number == SIGTSTP)
        told_to_stop = true;
}

static void handle(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, inherited;
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

void screen_enter(void)
{
    /* These interrupt nothing but screen_wait. */
    sigset_t deferred;
    sigemptyset(&deferred);
    sigaddset(&deferred, SIGWINCH);
    sigaddset(&deferred, SIGTSTP);
    sigprocmask(SIG_BLOCK, &deferred, &while_waiting);
    handle(SIGWINCH, note_signal, 0);
    handle(SIGTSTP, note_signal, 0);
    const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        handle(fatal[i], leave_and_die, SA_RESETHAND);
    take();
}

struct screen_size screen_size(void)
{
    struct winsize size;
    bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row;
    return known ? (struct screen_size){size.ws_col, size.ws_row} : (struct screen_size){80, 24};
}

/* Erasing comes before writing, since after a full line it would take the last character. */
void screen_show(const char *lines)
{
    fputs(HOME, stdout);
    unsigned rows = screen_size().rows;
    for (unsigned row = 1; row <= rows; row++) {
        int length = (int)strcspn(lines, "\n");
        if (!*lines) {
            fputs(ERASE_BELOW, stdout);
            break;
        }
        printf(ERASE_LINE "%.*s%s", length, lines, row < rows ? "\n" : "");
        lines += length + (lines[length] == '\n');
    }
    fflush(stdout);
}

enum screen_event screen_wait(uint64_t deadline)
{
    uint64_t now = clock_now();
    struct timespec left = to_timespec(deadline > now ? deadline - now : 0);
    struct pollfd keys = {has_keys ? STDIN_FILENO : -1, POLLIN, 0};
    int ready = ppoll(&keys, 1, &left, &while_waiting);
    if (told_to_stop) {
        told_to_stop = false;
        screen_leave();
        raise(SIGSTOP);
        take();
    }
    char key;
    if (ready > 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q'))
        return SCREEN_QUIT;
    return ready ? SCREEN_REDRAW : SCREEN_TIME_UP;
}
