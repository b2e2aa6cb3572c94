#include "base/uuid.h"

#include <stdio.h>
#include <string.h>

void uuid_format(const uint8_t uuid[16], bool is_mig, char text[UUID_TEXT_SIZE])
{
    int length = snprintf(text, UUID_TEXT_SIZE, "%s", is_mig ? "MIG" : "GPU");
    for (int i = 0; i < 16; i++) {
        const char *dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "";
        length += snprintf(text + length, UUID_TEXT_SIZE - length, "%s%02x", dash, uuid[i]);
    }
}

bool uuid_has_lead(const char *text)
{
    return !strncmp(text, "GPU-", UUID_LEAD_LENGTH) || !strncmp(text, "MIG-", UUID_LEAD_LENGTH);
}

bool uuid_starts_with(const uint8_t uuid[16], const char *text, size_t length)
{
    if (length <= UUID_LEAD_LENGTH || !uuid_has_lead(text))
        return false;
    for (size_t at = UUID_LEAD_LENGTH, digits = 0; at < length && digits < 32; at++) {
        if (text[at] == '-')
            continue;
        unsigned digit = uuid[digits / 2] >> (digits % 2 ? 0 : 4) & 0xf;
        if (text[at] != "0123456789abcdef"[digit] && text[at] != "0123456789ABCDEF"[digit])
            return false;
        digits++;
    }
    return true;
}
