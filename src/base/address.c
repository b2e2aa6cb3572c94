#include "base/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/text.h"

const char *server_from_environment(void)
{
    const char *server = getenv("VGPU_SERVER");
    return server && *server ? server : NULL;
}

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz" DIGITS ".-_"

/* Reads decimal digits up to the given character, and returns what follows it, or NULL. */
static const char *read_number(const char *text, char end, uint32_t largest, uint32_t *number)
{
    size_t length = strspn(text, DIGITS);
    unsigned long long value = strtoull(text, NULL, 10);
    *number = (uint32_t)value;
    return length && text[length] == end && value <= largest ? text + length + 1 : NULL;
}

static bool parse_unix(const char *path, struct address *address, struct error *error)
{
    if (!*path)
        return fail(error, "it has no path. Write it as unix:PATH.");
    if (strlen(path) >= sizeof address->local.sun_path)
        return fail(error, "the socket path is over %zu bytes long. Use a shorter one.",
                    sizeof address->local.sun_path - 1);
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path, path, strlen(path));
    return true;
}

static bool parse_vsock(const char *rest, struct address *address, struct error *error)
{
    /* To the kernel, the largest number means "any". */
    rest = read_number(rest, ':', UINT32_MAX - 1, &address->cid);
    if (!rest || !read_number(rest, '\0', UINT32_MAX - 1, &address->port))
        return fail(error, "write it as vsock:CID:PORT, with two numbers. The host's CID is 2.");
    snprintf(address->text, sizeof address->text, "vsock:%u:%u", address->cid, address->port);
    return true;
}

/* Rewrites an IPv6 address, which may end in "%interface", in its standard spelling. */
static bool standardise_ipv6(char *host, size_t size)
{
    char zone[32], text[INET6_ADDRSTRLEN];
    size_t length = strcspn(host, "%");
    struct in6_addr bytes;
    if (snprintf(zone, sizeof zone, "%s", host + length) >= (int)sizeof zone)
        return false;
    host[length] = '\0';
    return inet_pton(AF_INET6, host, &bytes) == 1 &&
           snprintf(host, size, "%s%s", inet_ntop(AF_INET6, &bytes, text, sizeof text), zone) > 0;
}

static bool standardise_name(char *host)
{
    for (char *letter = host; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    return *host && !host[strspn(host, NAME_CHARACTERS)];
}

static bool parse_host_and_port(const char *prefix, const char *rest, struct address *address,
                                struct error *error)
{
    const char *colon = strrchr(rest, ':');
    if (!colon || !read_number(colon + 1, '\0', UINT16_MAX, &address->port) || !address->port)
        return fail(error, "write it as %sHOST:PORT, with a port from 1 to 65535.", prefix);
    bool brackets = *rest == '[' && colon[-1] == ']';
    int length = (int)(colon - rest) - 2 * brackets;
    char *host = address->host;
    snprintf(host, sizeof address->host, "%.*s", length, rest + brackets);
    if (length >= (int)sizeof address->host ||
        !(brackets ? standardise_ipv6(host, sizeof address->host) : standardise_name(host)))
        return fail(error,
                    "the host must be a name, an IPv4 address, or an IPv6 address in "
                    "brackets, as in %s[::1]:7443.",
                    prefix);
    snprintf(address->text, sizeof address->text, "%s%s%s%s:%u", prefix, brackets ? "[" : "", host,
             brackets ? "]" : "", address->port);
    return true;
}

static bool parse_tls(const char *rest, struct address *address, struct error *error)
{
    return parse_host_and_port("tls://", rest, address, error);
}

static bool parse_pci(const char *device, struct address *address, struct error *error)
{
    (void)address;
    return *device || fail(error, "write it as pci:FILE on the host, or pci:auto in a VM.");
}

static const struct {
    const char *prefix;
    bool (*parse)(const char *rest, struct address *address, struct error *error);
} forms[] = {
    [ADDRESS_UNIX] = {"unix:", parse_unix},
    [ADDRESS_VSOCK] = {"vsock:", parse_vsock},
    [ADDRESS_TLS] = {"tls://", parse_tls},
    [ADDRESS_PCI] = {"pci:", parse_pci},
};

static bool find_kind(const char *text, enum address_kind *kind)
{
    for (*kind = 0; *kind < COUNT_OF(forms); ++*kind)
        if (!strncasecmp(text, forms[*kind].prefix, strlen(forms[*kind].prefix)))
            return true;
    return false;
}

static bool has_path(const struct address *address)
{
    return address->kind == ADDRESS_UNIX || address->kind == ADDRESS_PCI;
}

/* Returns what follows the prefix, or NULL. */
static const char *parse_prefix(const char *text, struct address *address, struct error *error)
{
    *address = (struct address){0};
    if (find_kind(text, &address->kind))
        return text + strlen(forms[address->kind].prefix);
    fail(error, "write it as unix:PATH, vsock:CID:PORT, tls://HOST:PORT, pci:FILE (on the host) or "
                "pci:auto (in a VM).");
    return NULL;
}

static bool parse_rest(const char *rest, struct address *address, struct error *error)
{
    int length =
        snprintf(address->text, sizeof address->text, "%s%s", forms[address->kind].prefix, rest);
    if (length >= (int)sizeof address->text)
        return fail(error, "it is over %zu bytes long. Use a shorter one.",
                    sizeof address->text - 1);
    return forms[address->kind].parse(rest, address, error);
}

static bool is_list(const char *text)
{
    enum address_kind kind;
    while (*(text += strcspn(text, ",; "))) {
        text += strspn(text, ",; ");
        if (find_kind(text, &kind) || *text == '/' || !strncmp(text, "~/", 2))
            return true;
    }
    return false;
}

/* Each would be a legal path, but is far more likely a slip. */
static bool is_likely_path(const char *path, struct error *error)
{
    static const struct {
        const char *pattern, *cause;
    } slips[] = {
        {"@*", "abstract sockets are not supported. Give a file's path."},
        {"unix:*", "it has two prefixes. Remove one."},
        {"pci:*", "it has two prefixes. Remove one."},
        {"*[,; ]*://*", "it holds several addresses. Give one."},
        {"*[,;]", "it ends in a separator. Remove that."},
        {"* #*", "it ends in a comment. Remove that."},
        {"*,size=*", "an address takes no options. A file that exists keeps its own size."},
    };
    for (size_t i = 0; i < COUNT_OF(slips); i++)
        if (!fnmatch(slips[i].pattern, path, 0))
            return fail(error, "%s", slips[i].cause);
    return true;
}

static bool parse_typed(const char *typed, struct address *address, struct error *error)
{
    char copy[PATH_MAX], path[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", typed);
    const char *rest = parse_prefix(text_unquote(copy), address, error);
    if (!rest)
        return false;
    rest += text_blanks(rest);
    if (text_has_controls(rest))
        return fail(error, "it holds a line break or another control character. Remove that.");
    if (is_list(rest))
        return fail(error, "it holds several addresses. Give one; vgpud and \"vgpu tenant\" take "
                           "a --listen for each.");
    if (!has_path(address))
        return parse_rest(rest, address, error);
    return is_likely_path(rest, error) && path_as_typed(rest, path, error) &&
           parse_rest(path, address, error);
}

static bool blame(const char *text, struct error *error)
{
    return fail_context(error, "cannot use the address \"%.200s\"", text);
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
    return parse_typed(text, address, error) || blame(text, error);
}

bool address_parse_stored(const char *text, struct address *address, struct error *error)
{
    const char *rest = parse_prefix(text, address, error);
    return (rest && parse_rest(rest, address, error)) || blame(text, error);
}

bool address_parse_tcp(const char *typed, struct address *address, struct error *error)
{
    char copy[sizeof address->text];
    snprintf(copy, sizeof copy, "%s", typed);
    const char *text = text_unquote(copy);
    *address = (struct address){.kind = ADDRESS_TLS};
    bool parsed =
        *text == ':'
            ? fail(error,
                   "it has no host. Give 127.0.0.1 for this machine alone, or 0.0.0.0 for all.")
        : strchr(text, '/') ? fail(error, "write it as HOST:PORT, with no scheme or path.")
                            : parse_host_and_port("", text, address, error);
    return parsed || blame(typed, error);
}

static bool names_guest_device(const char *device)
{
    return !strcmp(device, "auto") || !fnmatch("*[0-9a-fA-F]:[01][0-9a-fA-F].[0-7]", device, 0);
}

/* Resolves the folders of an absolute path, as far as they exist. The last name is not followed. */
static void resolve_folders(const char *path, char resolved[PATH_MAX])
{
    *resolved = '\0';
    while (*(path += strspn(path, "/"))) {
        int length = (int)strcspn(path, "/");
        size_t used = strlen(resolved);
        if (length == 2 && !strncmp(path, "..", 2))
            resolved[used ? strrchr(resolved, '/') - resolved : 0] = '\0';
        else if (length != 1 || *path != '.')
            snprintf(resolved + used, PATH_MAX - used, "/%.*s", length, path);
        path += length;
        char real[PATH_MAX];
        if (*path && realpath(resolved, real))
            snprintf(resolved, PATH_MAX, "%s", real[1] ? real : "");
    }
}

bool address_parse_for_host(const char *text, struct address *address, struct error *error)
{
    if (!address_parse(text, address, error))
        return false;
    if (!has_path(address))
        return true;
    const char *path = address_path(address);
    if (address->kind == ADDRESS_PCI && *path != '/' && names_guest_device(path))
        return fail(error,
                    "%s is for the agent in a VM. On the host, name the file that backs the "
                    "device, as in pci:/dev/shm/vgpu-vm1.",
                    text);
    char folder[PATH_MAX] = "";
    if (*path != '/' && !getcwd(folder, sizeof folder))
        return fail(error, "cannot name the current folder: %s. Give %s as an absolute path.",
                    strerror(errno), text);
    const char *prefix = forms[address->kind].prefix;
    char absolute[PATH_MAX + sizeof address->text + 8], resolved[PATH_MAX + 8];
    snprintf(absolute, sizeof absolute, "%s%s%s%s", prefix, folder, *folder ? "/" : "", path);
    resolve_folders(absolute + strlen(prefix), stpcpy(resolved, prefix));
    /* A link may be there to make a socket's path short enough. */
    return address_parse_stored(resolved, address, error) ||
           address_parse_stored(absolute, address, error);
}

bool address_same(const struct address *a, const struct address *b)
{
    if (a->kind != b->kind || !has_path(a))
        return !strcmp(a->text, b->text);
    char first[PATH_MAX], second[PATH_MAX];
    resolve_folders(address_path(a), first);
    resolve_folders(address_path(b), second);
    return !strcmp(first, second);
}

const char *address_path(const struct address *address)
{
    return strchr(address->text, ':') + 1;
}

bool unix_address_parse(const char *text, struct sockaddr_un *address, struct error *error)
{
    struct address any;
    if (!address_parse(text, &any, error))
        return false;
    *address = any.local;
    return any.kind == ADDRESS_UNIX ||
           fail(error,
                "%.200s is not a unix socket's address. Write it as unix:PATH; programs reach "
                "other servers through \"vgpu run\" or \"vgpu agent\".",
                text);
}
