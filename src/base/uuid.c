#include "base/uuid.h"

#include <stdio.h>

void uuid_format(const uint8_t uuid[16], char text[UUID_TEXT_SIZE])
{
    int length = snprintf(text, UUID_TEXT_SIZE, "GPU");
    for (int i = 0; i < 16; i++) {
        const char *dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "";
        length += snprintf(text + length, UUID_TEXT_SIZE - length, "%s%02x", dash, uuid[i]);
    }
}
