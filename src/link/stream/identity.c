#include "link/stream/identity.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

/* A machine id is meant to stay on its machine, and 64 bits of a hash do not give it away. */
static uint64_t digest_of(const char *path)
{
    char line[128] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    bool is_read = fgets(line, sizeof line, file);
    fclose(file);
    line[strcspn(line, "\n")] = '\0';
    /* What firmware and systemd write where there is no id. */
    bool is_blank = !line[strspn(line, "0-")] || !strcmp(line, "uninitialized");
    return is_read && !is_blank ? hash_text(line) : 0;
}

struct identity identity_read(void)
{
    uint64_t installation = digest_of("/etc/machine-id");
    return (struct identity){
        .boot = digest_of("/proc/sys/kernel/random/boot_id"),
        .installation = installation ? installation : digest_of("/proc/sys/kernel/hostname"),
        .hardware = digest_of("/sys/class/dmi/id/product_uuid"),
    };
}
