#include "cli/doctor/host_libraries.h"

#include "cli/doctor/device_probe.h"
#include "cli/doctor/names.h"
#include "cli/doctor/subprocess.h"
#include "guest/extension.h"
#include "protocol/description.h"
#include "protocol/extension.h"

#define DECLARE(name, prefix) extern const struct described_library name##_description;
#define ROW(name, prefix) {&name##_description, prefix},

FOR_DESCRIBED(DECLARE)

static const struct {
    const struct described_library *description;
    const char *prefix;
} described[] = {FOR_DESCRIBED(ROW)};

_Static_assert(COUNT_OF(described) <= COUNT_OF(findings->lacks), "too many libraries");

unsigned host_libraries_of(const char *function)
{
    unsigned set = 0;
    for (size_t i = 0; i < COUNT_OF(described); i++) {
        const char *rest = after(function, described[i].prefix);
        set |= (unsigned)(rest && *rest >= 'A' && *rest <= 'Z') << i;
    }
    return set;
}

/* A call that is marked invalid opens the library on the host, and goes no further. */
static bool opens(const struct extension *extension, const struct described_library *library)
{
    uint64_t words[MOST_ARGUMENTS] = {0};
    struct forwarded request = {library, .words = words, .is_valid = false};
    while (call_has_role(&library->calls[request.call], ROLE_OBJECT) ||
           call_has_role(&library->calls[request.call], ROLE_SECOND))
        request.call++;
    return extension->forward(&request) == library->statuses.invalid;
}

void probe_host_libraries(void)
{
    const struct extension *extension;
    if (API(cuGetExportTable)((const void **)&extension, &EXTENSION_ID) != CUDA_SUCCESS)
        return;
    for (size_t i = 0; i < COUNT_OF(described); i++)
        if (findings->libraries_in_question >> i & 1 && !opens(extension, described[i].description))
            fail(&findings->lacks[i], "%s", probe_cause("see vgpud's log on the host."));
}

void check_host_libraries(unsigned set, const char *path, enum level level)
{
    static unsigned asked;
    static enum level told[COUNT_OF(described)];
    struct error error;
    findings->libraries_in_question = set & ~asked;
    asked |= set;
    if (findings->libraries_in_question && !subprocess_probe("libraries", true, &error))
        found(WARNING, "the host's libraries are unchecked, as %s. See vgpud's log.", error.text);
    for (size_t i = 0; i < COUNT_OF(described); i++) {
        if (!(set >> i & 1) || !*findings->lacks[i].text || told[i] >= level)
            continue;
        told[i] = level;
        found(level, "%s calls %s, which does not start on the host: %s", path,
              described[i].description->title, findings->lacks[i].text);
    }
}
