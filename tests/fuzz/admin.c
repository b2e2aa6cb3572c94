/*
 * What an operator gives vgpud: requests on its admin socket and their answers, and the keys,
 * addresses and limits of "vgpu tenant". The first byte picks the parser. Addresses are only
 * parsed, and the daemon's tenants have none, so nothing is opened but the admin socket in a
 * scratch folder.
 */
#include "host/daemon/admin/admin.h"

#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/unix_socket.h"
#include "cli/top/report.h"
#include "cli/top/table.h"
#include "fuzz.h"
#include "host/daemon/admin/served_tenants.h"
#include "host/daemon/core/loop.h"
#include "host/daemon/monitoring/snapshot.h"
#include "host/tenants/store.h"

static struct state state;
static json_t *first_snapshot;
static struct sockaddr_un admin_socket = {.sun_family = AF_UNIX};

/* The answer, from malloc. */
static char *ask(struct input request)
{
    int fd = unix_connect(&admin_socket, SECOND);
    REQUIRE(fd >= 0 && send(fd, request.data, request.size, 0) == (ssize_t)request.size);
    shutdown(fd, SHUT_WR);
    struct buffer answer = {0};
    for (ssize_t size = -1; size;) {
        char piece[4096];
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) <= 0)
            loop_turn();
        else if ((size = recv(fd, piece, sizeof piece, 0)) > 0)
            put_bytes(&answer, piece, size);
        else
            size = 0;
    }
    close(fd);
    put_number(&answer, 0, 1);
    return (char *)answer.data;
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* Each request gets an answer, and only a known one succeeds. */
static void try_request(struct input input, const char *text)
{
    unsigned descriptors = count_descriptors();
    char *answer = ask(input);
    REQUIRE(*answer || !input.size);
    bool done = !strcmp(answer, ADMIN_DONE);
    REQUIRE(starts_with(text, ADMIN_RELOAD) ? done : !done || starts_with(text, ADMIN_RELEASE));
    free(answer);
    REQUIRE(count_descriptors() == descriptors);
}

/* As "vgpu top" takes it. Only its own colours reach the terminal, and they fit. */
static void try_snapshot(struct input input, const char *text)
{
    json_t *snapshot = json_loads(text, 0, NULL),
           *report = report_between(first_snapshot, snapshot);
    char *table;
    size_t size, lines = 0;
    struct screen_size screen = {1 + input.size % 200, 4 + input.size % 5};
    FILE *out = open_memstream(&table, &size);
    REQUIRE(out);
    if (report)
        table_print(out, report, &screen);
    fclose(out);
    for (const char *at = table; *at; at++) {
        lines += *at == '\n';
        REQUIRE(*at != '\033' || (at[1] == '[' && at[2 + strspn(at + 2, "137")] == 'm'));
    }
    REQUIRE(lines <= screen.rows);
    free(table);
    json_decref(report);
    json_decref(snapshot);
}

static void try_key(struct input input, const char *text)
{
    (void)text;
    struct key key, again;
    struct error error = {""};
    if (!key_parse((const char *)input.data, input.size, &key, &error)) {
        require_reason(&error);
        return;
    }
    /* The name becomes a folder's. */
    REQUIRE(key.tenant[0] && key.tenant[0] != '.' && !strchr(key.tenant, '/'));
    char line[KEY_TEXT_SIZE];
    key_format(&key, line);
    REQUIRE(key_parse(line, strlen(line), &again, &error) && !memcmp(&key, &again, sizeof key));
}

/* The store keeps the standard spelling, so that must mean the same. */
static void try_address(struct input input, const char *text)
{
    (void)input;
    struct address address, again;
    struct error error = {""};
    if (!address_parse(text, &address, &error)) {
        require_reason(&error);
        return;
    }
    REQUIRE(address_parse(address.text, &again, &error) && !strcmp(address.text, again.text));
    REQUIRE(address.kind == again.kind && address.cid == again.cid && address.port == again.port);
    REQUIRE(!strcmp(address.host, again.host) && !strchr(address.text, '\n'));
}

/* What is shown is rounded to two decimals. */
static void try_limits(struct input input, const char *text)
{
    (void)input;
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++) {
        uint64_t value, again;
        struct error error = {""};
        if (!limit_parse(kind, text, &value, &error)) {
            require_reason(&error);
            continue;
        }
        REQUIRE(limit_allows(kind, value));
        REQUIRE(limit_parse(kind, limit_format(kind, value).text, &again, &error));
        REQUIRE(max_u64(value, again) - min_u64(value, again) <= value / 100);
    }
}

static void try_gpus(struct input input, const char *text)
{
    static const struct host_gpus host = {
        2, {{.identity.uuid = {0x0a}, .memory = GIB}, {.identity.uuid = {0x0b}, .memory = GIB}}};
    struct gpu_choice choice, again;
    struct error error = {""};
    uint64_t set;
    if (!gpu_choice_parse(text, input.size % 2, &choice, &error) ||
        !gpu_choice_resolve(&choice, &host, &set, &error)) {
        require_reason(&error);
        return;
    }
    REQUIRE(set && set < 4);
    REQUIRE(!*choice.list || (gpu_choice_parse(choice.list, choice.is_pool, &again, &error) &&
                              !strcmp(choice.list, again.list)));
}

static const struct {
    void (*try)(struct input input, const char *text);
    const char *seeds[8];
} parsers[] = {
    {try_snapshot, {NULL}},
    {try_request,
     {ADMIN_RELOAD "vm", ADMIN_RELEASE "vm", ADMIN_USAGE, ADMIN_SNAPSHOT,
      "vgpu-admin-2 reload vm"}},
    {try_key, {"vgpu-key-1:vm:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"}},
    {try_address,
     {"unix:/a/b", "vsock:3:52", "tls://Host.example:7443", "tls://[fe80::1%eth0]:1", "pci:auto"}},
    {try_limits, {"1.5GiB", "500ms", "50%", "none", "18446744073709551615"}},
    {try_gpus, {"0, 1", "all", "GPU-0a,gpu-0B000000-0000-0000-0000-000000000000"}},
};

void fuzz_one(struct input input)
{
    size_t parser = take_number(&input, 1) % COUNT_OF(parsers);
    char *text = copy_as_text(input);
    parsers[parser].try(input, text);
    free(text);
}

static void add_text(size_t parser, const char *text)
{
    struct buffer seed = {0};
    put_number(&seed, parser, 1);
    put_bytes(&seed, text, strlen(text));
    add_built_seed(&seed);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_state(void)
{
    nftw(state.path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void fuzz_start(void)
{
    strcpy(state.path, "/tmp/vgpu-fuzz-XXXXXX");
    REQUIRE(mkdtemp(state.path) && atexit(remove_state) == 0);
    snprintf(admin_socket.sun_path, sizeof admin_socket.sun_path, "%.64s/admin.sock", state.path);
    static const struct options options;
    static const struct tenant_change tenant = {.to.key.tenant = "vm"};
    struct error error;
    REQUIRE(loop_init(&error) && admin_lock(&state, &error) && store_add(&state, &tenant, &error));
    snapshots_init("a device");
    REQUIRE(admin_listen(&error) && tenants_open(&state, &options, NULL, &error));

    char *snapshot = ask((struct input){(const uint8_t *)ADMIN_SNAPSHOT, strlen(ADMIN_SNAPSHOT)});
    first_snapshot = json_loads(snapshot, 0, NULL);
    REQUIRE(first_snapshot);
    add_text(0, snapshot);
    free(snapshot);
    for (size_t i = 0; i < COUNT_OF(parsers); i++)
        for (const char *const *text = parsers[i].seeds; *text; text++)
            add_text(i, *text);
}
