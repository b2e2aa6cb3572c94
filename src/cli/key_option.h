/* The rule for --key, which "vgpu run" and "vgpu agent" share. */
#pragma once

#include "base/address.h"
#include "base/command_line.h"

static inline void check_key_option(const struct command_line *line, enum address_kind server,
                                    const char *key_file)
{
    if (server == ADDRESS_TLS && !key_file)
        command_line_refuse(line, "a tls:// server needs --key FILE, with the output of \"vgpu "
                                  "tenant key NAME\" on the host");
    if (server != ADDRESS_TLS && key_file)
        command_line_refuse(line, "--key is only for a tls:// server");
}
