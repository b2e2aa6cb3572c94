/* What this machine does without CUDA, for the other figures to be held against. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

static int connection;
static SSL *tls;
static uint8_t *source, *target;

static void take_connection(int fd)
{
    connection = fd;
    MUST(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
}

/* Connects this process, over loopback TCP, to a child that runs the function. */
static void start_peer(void (*serve)(void))
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), caller = socket(AF_INET, SOCK_STREAM, 0);
    MUST(bind(listener, (struct sockaddr *)&address, sizeof address));
    MUST(listen(listener, 1));
    MUST(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    MUST(connect(caller, (struct sockaddr *)&address, sizeof address));
    int answerer = accept(listener, NULL, NULL);
    close(listener);

    pid_t child = fork();
    require(child >= 0, "fork");
    take_connection(child ? caller : answerer);
    close(child ? answerer : caller);
    if (!child) {
        serve();
        _exit(EXIT_SUCCESS);
    }
}

static void stop_peer(void)
{
    close(connection);
    wait(NULL);
}

static void echo(void)
{
    for (uint32_t word; recv(connection, &word, sizeof word, MSG_WAITALL) == sizeof word;)
        send(connection, &word, sizeof word, 0);
}

static void exchange_word(void)
{
    uint32_t word = 0;
    require(send(connection, &word, sizeof word, 0) == sizeof word &&
                recv(connection, &word, sizeof word, MSG_WAITALL) == sizeof word,
            "a round trip");
}

static void measure_tcp(const char *name)
{
    start_peer(echo);
    report_time_each(name, time_step(exchange_word), 1);
    stop_peer();
}

static void copy_bulk(void)
{
    memcpy(target, source, BULK_SIZE);
}

static void measure_memcpy(const char *name)
{
    source = patterned(BULK_SIZE);
    target = malloc(BULK_SIZE);
    require(target, "allocating a buffer");
    report_rate(name, time_step(copy_bulk), BULK_SIZE);
    MUST(memcmp(target, source, BULK_SIZE));
    free(source);
    free(target);
}

/* The key protects nothing: both ends are this program. */
static unsigned server_key(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
    (void)ssl, (void)identity;
    unsigned size = min_u64(room, 32);
    memset(key, 1, size);
    return size;
}

static unsigned client_key(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
                           unsigned char *key, unsigned room)
{
    snprintf(identity, identity_room, "bench");
    return server_key(ssl, hint, key, room);
}

/* The version, cipher and read-ahead are those of vgpu's own links. */
static void start_tls(int (*shake_hands)(SSL *))
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256"),
            "setting up TLS");
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, 64 * KIB);
    SSL_CTX_set_psk_server_callback(context, server_key);
    SSL_CTX_set_psk_client_callback(context, client_key);
    tls = SSL_new(context);
    SSL_CTX_free(context);
    require(tls && SSL_set_fd(tls, connection) && shake_hands(tls) == 1, "the TLS handshake");
}

static void receive_bulks(void)
{
    start_tls(SSL_accept);
    target = patterned(BULK_SIZE);
    size_t held = 0;
    for (int got; (got = SSL_read(tls, target + held, (int)(BULK_SIZE - held))) > 0;) {
        held = (held + got) % BULK_SIZE;
        if (!held)
            SSL_write(tls, "", 1);
    }
}

static void cork(int on)
{
    MUST(setsockopt(connection, IPPROTO_TCP, TCP_CORK, &on, sizeof on));
}

/* In large packets, as vgpu's links send them, and not in one for each record. */
static void send_bulk(void)
{
    cork(1);
    require(SSL_write(tls, source, BULK_SIZE) == BULK_SIZE, "a transfer over TLS");
    cork(0);
    char receipt;
    require(SSL_read(tls, &receipt, 1) == 1, "the receipt for a transfer over TLS");
}

static void measure_tls(const char *name)
{
    start_peer(receive_bulks);
    start_tls(SSL_connect);
    source = patterned(BULK_SIZE);
    report_rate(name, time_step(send_bulk), BULK_SIZE);
    free(source);
    SSL_free(tls);
    stop_peer();
}

int main(int argc, char **argv)
{
    static const struct measurement all[] = {
        {"tcp-round-trip", measure_tcp},
        {"memcpy", measure_memcpy},
        {"tls-stream", measure_tls},
    };
    return measure_main(argc, argv, all, COUNT_OF(all));
}
