#include "host/daemon/monitoring/metrics_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "host/daemon/core/loop.h"
#include "host/daemon/monitoring/metrics.h"
#include "link/pci/pace.h"
#include "link/stream/sockets.h"

enum {
    MOST_SCRAPERS = 32,
    IDLE_SECONDS = 10,
    LARGEST_REQUEST = 16 * 1024,
    /* A page is reused for this many times as long as it took to write, to spare the loop. */
    REUSE_FACTOR = 20,
};

static struct MHD_Daemon *server;
static struct watch listener = {.fd = -1}, traffic;
static int connected[MOST_SCRAPERS]; /* the oldest first; the library owns them */
static size_t connected_count;
static struct MHD_Response *page;
static uint64_t page_expiry;
static struct throttle log_throttle;
static struct timer library_timer;

static struct MHD_Response *labelled(struct MHD_Response *response, const char *type)
{
    if (response) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    }
    return response;
}

static void drop_page(void)
{
    if (page)
        MHD_destroy_response(page);
    page = NULL;
}

static void refresh_page(void)
{
    uint64_t start = clock_now();
    if (page && start < page_expiry)
        return;
    drop_page();
    struct buffer text = {0};
    if (metrics_write(&text))
        page =
            labelled(MHD_create_response_from_buffer(text.size, text.data, MHD_RESPMEM_MUST_FREE),
                     "text/plain; version=0.0.4; charset=utf-8");
    if (!page)
        buffer_free(&text);
    uint64_t end = clock_now();
    page_expiry = end + min_u64(REUSE_FACTOR * (end - start), SECOND);
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response = labelled(
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT),
        "text/plain");
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result answer(void *unused, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **request)
{
    (void)unused, (void)version, (void)body, (void)body_size, (void)request;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET /metrics.\n");
    if (strcmp(path, "/metrics") != 0)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "vgpud's metrics are at /metrics.\n");
    refresh_page();
    return page ? MHD_queue_response(connection, MHD_HTTP_OK, page)
                : refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "vgpud is out of memory.\n");
}

static void forget(int fd)
{
    size_t kept = 0;
    for (size_t i = 0; i < connected_count; i++)
        if (connected[i] != fd)
            connected[kept++] = connected[i];
    connected_count = kept;
}

static void note_closing(void *unused, struct MHD_Connection *connection, void **context,
                         enum MHD_ConnectionNotificationCode change)
{
    (void)unused, (void)context;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED)
        forget(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

/* The library says when it must run again, as to drop an idle connection. */
static void run_library(struct timer *timer)
{
    MHD_run(server);
    MHD_UNSIGNED_LONG_LONG milliseconds;
    bool is_due = MHD_get_timeout(server, &milliseconds) == MHD_YES;
    timer_set(timer, is_due ? clock_now() + milliseconds * MILLISECOND : NEVER, run_library);
}

/* With a reset, so that the kernel does not keep a page that nobody reads. */
static void drop_oldest(void)
{
    if (throttle_allows(&log_throttle, clock_now()))
        log_line("vgpud", "too many scrapers are connected (%zu), so the oldest is dropped",
                 connected_count);
    int fd = connected[0];
    forget(fd);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    shutdown(fd, SHUT_RDWR);
    run_library(&library_timer);
}

static void take_scraper(struct watch *watch)
{
    struct sockaddr_storage name;
    socklen_t size = sizeof name;
    int fd = descriptors_accept(watch->fd, (struct sockaddr *)&name, &size,
                                SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno == EMFILE && connected_count)
            drop_oldest();
        else
            accept_recover("vgpud");
        return;
    }
    if (connected_count >= descriptors_for_waiting(MOST_SCRAPERS))
        drop_oldest();
    if (MHD_add_connection(server, fd, (struct sockaddr *)&name, size) == MHD_YES)
        connected[connected_count++] = fd;
    run_library(&library_timer);
}

static void serve_traffic(struct watch *watch)
{
    (void)watch;
    run_library(&library_timer);
}

/* No tenant is served yet, so it does not wait for long. */
static bool find_host(const struct address *place, struct ip_addresses *ips, struct error *error)
{
    if (lookup_numeric(place, ips))
        return true;
    int lookup = lookup_start(place, error);
    if (lookup < 0)
        return false;
    patience_wait(&(struct patience){.length = 500 * MILLISECOND}, lookup, POLLIN);
    bool found = lookup_result(lookup, place, ips, error);
    close(lookup);
    return found;
}

bool metrics_server_listen(const char *address, struct error *error)
{
    log_throttle = LOG_THROTTLE;
    struct address place;
    struct ip_addresses ips;
    if (!address_parse_tcp(address, &place, error) || !find_host(&place, &ips, error))
        return fail_context(error, "--metrics");
    listener = (struct watch){stream_listen(&place, &ips, error), take_scraper};
    if (listener.fd < 0)
        return fail_context(error, "--metrics");
    server = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, answer, NULL,
                              MHD_OPTION_NOTIFY_CONNECTION, note_closing, NULL,
                              MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                              MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LARGEST_REQUEST,
                              MHD_OPTION_END);
    if (!server)
        return fail(error, "cannot start the server of metrics: %s. %s", strerror(errno),
                    remedy_for(errno, "Check this machine's memory."));
    traffic = (struct watch){MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                             serve_traffic};
    return loop_add(&traffic, error) && loop_add(&listener, error);
}

void metrics_server_close(void)
{
    if (listener.fd >= 0)
        loop_close(&listener);
    if (server)
        MHD_stop_daemon(server);
    server = NULL;
    timer_cancel(&library_timer);
    drop_page();
}
