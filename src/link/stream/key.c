#include "link/stream/key.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/paths.h"

#define FAMILY "vgpu-key-"
#define PREFIX FAMILY "1:"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define REMEDY "Save the output of \"vgpu tenant key NAME\" on the host in it."

bool tenant_name_check(const char *name, struct error *error)
{
    if (strspn(name, ALPHANUMERIC) && !name[strspn(name, ALPHANUMERIC "._-")] &&
        strlen(name) < TENANT_NAME_SIZE)
        return true;
    return fail(error,
                "\"%.100s\" cannot be a tenant's name. Use up to %d ASCII letters, digits, '.', "
                "'_' and '-', starting with a letter or digit.",
                name, TENANT_NAME_SIZE - 1);
}

bool key_generate(const char *tenant, struct key *key, struct error *error)
{
    *key = (struct key){0};
    snprintf(key->tenant, sizeof key->tenant, "%s", tenant);
    return tenant_name_check(tenant, error) &&
           (getrandom(key->secret, sizeof key->secret, 0) == sizeof key->secret ||
            fail(error, "the kernel gave no random bytes for a key: %s", strerror(errno)));
}

void key_format(const struct key *key, char text[KEY_TEXT_SIZE])
{
    int length = snprintf(text, KEY_TEXT_SIZE, PREFIX "%s:", key->tenant);
    for (size_t i = 0; i < sizeof key->secret; i++)
        length += snprintf(text + length, 3, "%02x", key->secret[i]);
}

static bool parse_fields(char *name, struct key *key)
{
    char *digits = strchr(name, ':');
    if (!digits)
        return false;
    *digits++ = '\0';
    struct error ignored;
    if (!tenant_name_check(name, &ignored) || strlen(digits) != 2 * sizeof key->secret ||
        digits[strspn(digits, "0123456789abcdefABCDEF")])
        return false;
    *key = (struct key){0};
    memcpy(key->tenant, name, strlen(name));
    for (size_t i = 0; i < sizeof key->secret; i++)
        key->secret[i] = strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

bool key_parse(const char *bytes, size_t size, struct key *key, struct error *error)
{
    char text[KEY_TEXT_SIZE] = {0};
    size_t length = 0;
    for (size_t i = 0; i < size && length < sizeof text - 1; i++)
        if (bytes[i] > ' ' && bytes[i] <= '~')
            text[length++] = bytes[i];
    if (memcmp(text, FAMILY, strlen(FAMILY)) != 0)
        return fail(error, "it %s. " REMEDY, length ? "does not hold a vgpu key" : "is empty");
    if (memcmp(text, PREFIX, strlen(PREFIX)) != 0 && strchr(text, ':'))
        return fail(error, "its key is in a newer format. Upgrade vgpu on this machine.");
    return parse_fields(text + strlen(PREFIX), key) ||
           fail(error, "its key is cut short, damaged or followed by other text. " REMEDY);
}

bool key_read(const char *path, struct key *key, struct error *error)
{
    /* Not echoed, as messages end up in logs. */
    if (!strncmp(path, PREFIX, strlen(PREFIX)))
        return fail(error,
                    "--key takes a file's name, not the key itself. Save the key in a file.");
    char bytes[4096], meant[PATH_MAX];
    if (!path_as_typed(path, meant, error))
        return fail_context(error, "cannot use the key file %.300s", path);
    FILE *file = fopen(meant, "re");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    bool read = file && !ferror(file);
    if (!read)
        fail(error, "%s. %s", strerror(errno), errno == EACCES ? "Let this user read it." : REMEDY);
    if (file)
        fclose(file);
    return (read && key_parse(bytes, size, key, error)) ||
           fail_context(error, "cannot use the key file %.300s", path);
}
