#include "base/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "base/text.h"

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

static bool read_setting(struct setting setting, uint64_t *value, struct error *error)
{
    const char *typed = getenv(setting.name);
    char copy[256];
    snprintf(copy, sizeof copy, "%s", typed ? typed : "");
    const char *text = text_unquote(copy);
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

bool settings_for_software(struct software_settings *settings, struct error *error)
{
    return read_setting((struct setting){"VGPU_SOFTWARE_MEMORY_MIB", true, 1, UINT32_MAX},
                        &settings->mebibytes, error) &&
           read_setting((struct setting){"VGPU_SOFTWARE_DEVICES", false, 1, MOST_SOFTWARE_DEVICES},
                        &settings->devices, error);
}

bool settings_for_module_cache(uint64_t *mebibytes, struct error *error)
{
    return read_setting((struct setting){"VGPU_MODULE_CACHE_MIB", true, 0, UINT32_MAX}, mebibytes,
                        error);
}
