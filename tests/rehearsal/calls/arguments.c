#include "arguments.h"

#include "base/hash.h"

int64_t among(struct choices choices)
{
    return choices.values[below(choices.count)];
}

int64_t said(int64_t number)
{
    say("%lld", (long long)number);
    return number;
}

int64_t value(struct choices good, struct choices bad)
{
    return said(among(wrong(bad.count) ? bad : good));
}

int64_t between(int64_t first, int64_t last, struct choices bad)
{
    return value(GOOD(first + (int64_t)below(last - first + 1)), bad);
}

unsigned flags(unsigned allowed)
{
    unsigned drawn = one_in(2) ? 0 : below(UINT32_MAX) & allowed;
    if (wrong(2))
        drawn |= 1U << (one_in(2) ? 16 : 30);
    say("%#x", drawn);
    return drawn;
}

int64_t topic_if(bool condition, const char *name, int64_t number)
{
    if (condition)
        topic(name);
    return number;
}

int device(void)
{
    return value(GOOD(0), BAD(-3, 1, 1000));
}

static const char *draw_text(const char *const *texts, bool may_be_null)
{
    size_t count = 0;
    while (texts[count])
        count++;
    return texts[below(count + may_be_null)];
}

const char *text(const char *const *good, const char *const *bad)
{
    const char *drawn = wrong(3) ? draw_text(bad, true) : draw_text(good, false);
    say(drawn ? "\"%s\"" : "NULL", drawn);
    return drawn;
}

void *or_null(void *pointer)
{
    if (!wrong(1))
        return pointer;
    say("NULL");
    return NULL;
}

void *never_null(const void *pointer)
{
    if (!pointer)
        crashes();
    return (void *)pointer;
}

struct result {
    enum shown how;
    size_t size;
    void *bytes;
};

static void show(void *data)
{
    const struct result *result = data;
    uint64_t number = 0;
    if (result->size > sizeof number)
        number = hash_bytes(result->bytes, result->size);
    else
        memcpy(&number, result->bytes, result->size);
    say("%s%#llx", result->how == BY_MODEL ? "~" : "", (unsigned long long)number);
}

void *output(enum shown how, size_t size)
{
    struct result *result = scratch(sizeof *result);
    *result = (struct result){how, size, or_null(memset(scratch(size), 0xee, size))};
    if (result->bytes)
        say("&");
    if (result->bytes && how != HIDDEN)
        on_success(show, result);
    return result->bytes;
}

void *output_for(void (*shows)(void *room), size_t size)
{
    void *room = output(HIDDEN, size);
    if (room)
        on_success(shows, room);
    return room;
}

static void show_bits(void *room)
{
    const unsigned *words = room;
    say("%#x", words[0] & words[1]);
}

unsigned *out_bits(unsigned shown)
{
    unsigned *words = output_for(show_bits, 2 * sizeof shown);
    if (words)
        words[1] = shown;
    return words;
}

static void show_text(void *data)
{
    say("\"%s\"", *(const char **)data);
}

const char **out_text(void)
{
    return output_for(show_text, sizeof(char *));
}
