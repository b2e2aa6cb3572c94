#include "base/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/quantity.h"
#include "base/text.h"

enum {
    LONGEST_VALUE = 256
};

struct setting {
    const char *name;
    bool is_size; /* in MiB, unless it has a unit of its own */
    uint64_t least, most;
};

static bool parse(const struct setting *setting, const char *text, uint64_t *number)
{
    struct error ignored;
    if (count_parse(text, "", number, &ignored))
        return true;
    uint64_t bytes;
    if (!setting->is_size || !size_parse(text, &bytes, &ignored))
        return false;
    *number = bytes / MIB;
    return *number || !bytes;
}

static const char *read_text(const char *name, char copy[LONGEST_VALUE])
{
    const char *typed = getenv(name);
    snprintf(copy, LONGEST_VALUE, "%s", typed ? typed : "");
    return text_unquote(copy);
}

static bool read_setting(struct setting setting, uint64_t *value, struct error *error)
{
    char copy[LONGEST_VALUE];
    const char *text = read_text(setting.name, copy);
    uint64_t number;
    if (!*text)
        return true;
    if (!parse(&setting, text, &number) || number < setting.least || number > setting.most)
        return fail(error,
                    "%s is \"%.40s\". Set it to a whole number from %" PRIu64 " to %" PRIu64 "%s.",
                    setting.name, text, setting.least, setting.most,
                    setting.is_size ? ", or to a size such as 4G" : "");
    *value = number;
    return true;
}

static const char *skip_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

static bool read_capability(unsigned *arch, struct error *error)
{
    static const struct {
        const char *text;
        unsigned arch;
    } spellings[] = {{"9.0", 90},   {"9,0", 90},   {"9", 90},   {"90", 90},
                     {"12.0", 120}, {"12,0", 120}, {"12", 120}, {"120", 120}};
    char copy[LONGEST_VALUE];
    const char *text = read_text("VGPU_SOFTWARE_CAPABILITY", copy);
    if (!*text)
        return true;
    const char *number = skip_prefix(skip_prefix(skip_prefix(text, "sm"), "compute"), "_");
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(number, spellings[i].text) == 0) {
            *arch = spellings[i].arch;
            return true;
        }
    return fail(error, "VGPU_SOFTWARE_CAPABILITY is \"%.40s\". Set it to 9.0 or 12.0.", text);
}

bool settings_for_software(struct software_settings *settings, struct error *error)
{
    return read_setting((struct setting){"VGPU_SOFTWARE_MEMORY_MIB", true, 1, UINT32_MAX},
                        &settings->mebibytes, error) &&
           read_setting((struct setting){"VGPU_SOFTWARE_DEVICES", false, 1, MOST_SOFTWARE_DEVICES},
                        &settings->devices, error) &&
           read_capability(&settings->arch, error);
}

bool settings_for_module_cache(uint64_t *mebibytes, struct error *error)
{
    return read_setting((struct setting){"VGPU_MODULE_CACHE_MIB", true, 0, UINT32_MAX}, mebibytes,
                        error);
}
