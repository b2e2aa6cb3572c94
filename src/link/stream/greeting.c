#include "link/stream/greeting.h"

#include <errno.h>
#include <string.h>

#include "channel/absence.h"
#include "channel/grant.h"

#define STREAM_MAGIC UINT64_C(0x7274732d75706776) /* "vgpu-str" */
#define STREAM_VERSION 2

struct offer {
    uint64_t magic;
    uint32_t oldest, newest;
};

struct answer {
    uint64_t magic;
    uint32_t version, refusal_size;
};

static bool no_answer(struct error *error)
{
    return fail(error, errno == ETIMEDOUT ? NO_ANSWER ". Check that vgpud listens there, and is "
                                                      "not stopped or starved."
                                          : HUNG_UP ". Check that vgpud listens there, and see "
                                                    "its log.");
}

bool greeting_offer(struct connection *connection, const struct introduction *introduction,
                    struct patience *patience, struct error *error)
{
    struct {
        struct offer offer;
        struct introduction introduction;
    } opening = {{STREAM_MAGIC, STREAM_VERSION, STREAM_VERSION}, *introduction};
    struct answer answer;
    if (!connection_write_all(connection, &opening, sizeof opening, patience) ||
        !connection_read_all(connection, &answer, sizeof answer, patience))
        return no_answer(error);
    if (answer.magic != STREAM_MAGIC)
        return fail(error, "what listens there is not vgpu's host daemon. Check the address.");
    if (answer.refusal_size) {
        *error = (struct error){0};
        size_t size = min_u64(answer.refusal_size, sizeof error->text - 1);
        if (!connection_read_all(connection, error->text, size, patience))
            return no_answer(error);
        return error->text[0] ? false : fail(error, NO_REASON_GIVEN);
    }
    return answer.version == STREAM_VERSION ||
           fail(error,
                "the host speaks stream version %u and this agent %d. Upgrade vgpu on the %s.",
                answer.version, STREAM_VERSION, answer.version < STREAM_VERSION ? "host" : "guest");
}

bool greeting_hear(struct connection *connection, struct introduction *introduction,
                   struct patience *patience, struct error *error)
{
    struct offer offer;
    if (!connection_read_all(connection, &offer, sizeof offer, patience))
        return fail(error, "it sent no whole greeting");
    if (offer.magic != STREAM_MAGIC)
        return fail(error, "it is not a vgpu agent");
    if (offer.oldest > STREAM_VERSION || offer.newest < STREAM_VERSION)
        return fail(error,
                    "the agent speaks stream versions %u to %u and the host %d. Upgrade vgpu on "
                    "the %s.",
                    offer.oldest, offer.newest, STREAM_VERSION,
                    offer.oldest > STREAM_VERSION ? "host" : "guest");
    if (!connection_read_all(connection, introduction, sizeof *introduction, patience))
        return fail(error, "it sent no whole greeting");
    return introduction->purpose <= STREAM_FOR_ANNOUNCEMENT ||
           fail(error, "it asked for something that is not part of the protocol");
}

bool greeting_answer(struct connection *connection, const char *refusal, struct patience *patience)
{
    struct answer answer = {STREAM_MAGIC, STREAM_VERSION, refusal ? strlen(refusal) : 0};
    return connection_write_all(connection, &answer, sizeof answer, patience) &&
           connection_write_all(connection, refusal, answer.refusal_size, patience);
}
