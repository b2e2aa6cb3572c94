#include "host/tenants/gpus.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define UUID_SHAPE "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

/* Gives an entry its one standard spelling. */
static bool spell(const char *text, size_t length, char entry[UUID_TEXT_SIZE])
{
    if (length && length <= 2 && strspn(text, "0123456789") >= length) {
        unsigned long ordinal = strtoul(text, NULL, 10);
        snprintf(entry, UUID_TEXT_SIZE, "%lu", ordinal);
        return ordinal < MOST_CHOSEN_GPUS;
    }
    if (length <= UUID_LEAD_LENGTH || length >= UUID_TEXT_SIZE)
        return false;
    memcpy(entry, UUID_SHAPE, UUID_TEXT_SIZE);
    for (size_t i = 0; i < UUID_LEAD_LENGTH; i++)
        entry[i] = (char)toupper((unsigned char)text[i]);
    for (size_t i = UUID_LEAD_LENGTH; i < length; i++) {
        if (entry[i] == 'x' ? !isxdigit((unsigned char)text[i]) : text[i] != '-')
            return false;
        entry[i] = (char)tolower((unsigned char)text[i]);
    }
    entry[length] = '\0';
    return uuid_has_lead(entry);
}

bool gpu_choice_parse(const char *text, bool is_pool, struct gpu_choice *choice,
                      struct error *error)
{
    *choice = (struct gpu_choice){0};
    bool all = !strcasecmp(text, ALL_GPUS);
    if (all && is_pool)
        *choice = (struct gpu_choice){true, ALL_GPUS};
    if (all || !strcasecmp(text, "none"))
        return true;
    choice->is_pool = is_pool;
    char entries[MOST_CHOSEN_GPUS][UUID_TEXT_SIZE];
    for (size_t count = 0, used = 0; count < MOST_CHOSEN_GPUS; count++) {
        text += text_blanks(text);
        size_t length = 0;
        while (text[length] && text[length] != ',' && !text_blanks(text + length))
            length++;
        if (!spell(text, length, entries[count]))
            return fail(error,
                        "\"%.*s\" does not name a GPU. Give ordinals from 0 to %d or UUIDs, as "
                        "\"nvidia-smi -L\" shows them, with commas between.",
                        (int)min_u64(length, 64), text, MOST_CHOSEN_GPUS - 1);
        for (size_t i = 0; i < count; i++)
            if (!strcmp(entries[i], entries[count]))
                return fail(error, "GPU %s is named twice. Name each once.", entries[i]);
        used += snprintf(choice->list + used, sizeof choice->list - used, "%s%s", count ? "," : "",
                         entries[count]);
        text += length + text_blanks(text + length);
        if (!*text)
            return true;
        text += *text == ',';
    }
    return fail(error, "the list is too long. Name %d GPUs at most.", MOST_CHOSEN_GPUS);
}

static bool add_entry(const char *entry, size_t length, const struct host_gpus *host, uint64_t *set,
                      struct error *error)
{
    size_t matches = 0;
    for (unsigned i = 0; i < host->count; i++) {
        if (uuid_has_lead(entry) ? uuid_starts_with(host->at[i].identity.uuid, entry, length)
                                 : strtoul(entry, NULL, 10) == i) {
            *set |= UINT64_C(1) << i;
            matches++;
        }
    }
    if (matches > 1)
        return fail(error, "%.*s starts the UUIDs of several GPUs. Give more of it.", (int)length,
                    entry);
    return matches ||
           fail(error,
                "the host has no GPU %.*s; its last is GPU %u. Choose others with \"vgpu tenant "
                "set\" there.",
                (int)length, entry, host->count - 1);
}

bool gpu_choice_resolve(const struct gpu_choice *choice, const struct host_gpus *host,
                        uint64_t *set, struct error *error)
{
    bool all = !*choice->list || !strcmp(choice->list, ALL_GPUS);
    *set = 0;
    for (unsigned i = 0; all && i < host->count; i++)
        *set |= UINT64_C(1) << i;
    for (const char *entry = choice->list; !all && *entry;) {
        size_t length = strcspn(entry, ",");
        if (!add_entry(entry, length, host, set, error))
            return false;
        entry += length + (entry[length] == ',');
    }
    return true;
}
