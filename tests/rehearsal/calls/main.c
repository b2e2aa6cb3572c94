/* Makes seeded random sequences of CUDA calls, good and bad, and prints what each one did. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "buffers.h"
#include "streams.h"

static const char usage[] =
    "usage: random_calls [OPTION...] FIRST_SEED [LAST_SEED]\n"
    "  --steps N         the length of each seed's sequence\n"
    "  --avoid A,B,...   leave out the inputs that have these topics\n"
    "  --seek TOPIC      let this topic in, and prefer it\n"
    "  --favour FAMILY   draw most calls from families/FAMILY.c\n"
    "  --reckless        include inputs that CUDA leaves undefined, or that crash NVIDIA's code\n"
    "  --list            print the names of the calls in the tables\n";

enum {
    MOST_CALLS = 2048,
    PERSISTENCE = 2000,
    HANG_SECONDS = 10
};

static struct call calls[MOST_CALLS];
static uint64_t odds_up_to[MOST_CALLS];
static size_t call_count;

void call_add(const struct call *call)
{
    MUST(call_count == MOST_CALLS);
    calls[call_count] = *call;
    calls[call_count++].family = strrchr(call->family, '/') + 1;
}

/* Each seed dwells on families of its own, which takes it deeper than an even mix would. */
static void choose_mix(uint64_t seed, const char *favoured)
{
    uint64_t total = 0;
    for (size_t i = 0; i < call_count; i++) {
        const char *family = calls[i].family;
        random_seed(seed ^ hash_text(family));
        uint64_t emphasis = one_in(4) ? 8 : 1;
        if (favoured && !strncmp(family, favoured, strlen(favoured)))
            emphasis = 32;
        odds_up_to[i] = total += calls[i].weight * emphasis;
    }
}

static const struct call *draw_call(void)
{
    uint64_t draw = below(odds_up_to[call_count - 1]);
    size_t i = 0;
    while (odds_up_to[i] <= draw)
        i++;
    return &calls[i];
}

static void run_sequence(uint64_t seed, unsigned steps, const struct policy *policy)
{
    printf("seed %llu\n", (unsigned long long)seed);
    MUST(cudaSetDevice(0));
    sequence_start();
    buffers_start_sequence();
    for (unsigned number = 1; number <= steps; number++) {
        unsigned insistent = policy->sought && number % 4 == 0 ? PERSISTENCE : 0;
        alarm(HANG_SECONDS);
        /* Each attempt has a seed of its own, so one difference does not change all later steps. */
        for (uint64_t attempt = 0;; attempt++) {
            uint8_t key[3 * sizeof seed];
            memcpy(key, (uint64_t[]){seed, number, attempt}, sizeof key);
            random_seed(hash_bytes(key, sizeof key));
            if (step_run(draw_call(), number, policy, attempt < insistent))
                break;
        }
    }
    streams_end_captures();
    sequence_end();
    objects_destroy_all();
    MUST(cudaDeviceReset());
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"steps", required_argument, NULL, 'n'},
        {"avoid", required_argument, NULL, 'a'},
        {"seek", required_argument, NULL, 's'},
        {"favour", required_argument, NULL, 'f'},
        {"reckless", no_argument, NULL, 'r'},
        {"list", no_argument, NULL, 'l'},
        {0},
    };
    static char avoided[4096];
    struct policy policy = {.avoided = avoided};
    const char *favoured = NULL;
    unsigned steps = 400;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'n':
            steps = strtoul(optarg, NULL, 10);
            break;
        case 'a':
            snprintf(avoided, sizeof avoided, ",%s,", optarg);
            break;
        case 's':
            policy.sought = optarg;
            break;
        case 'f':
            favoured = optarg;
            break;
        case 'r':
            policy.reckless = true;
            break;
        case 'l':
            for (size_t i = 0; i < call_count; i++)
                puts(calls[i].name);
            return 0;
        default:
            fputs(usage, stderr);
            return 2;
        }
    }
    if (optind == argc) {
        fputs(usage, stderr);
        return 2;
    }
    uint64_t last = strtoull(argv[argc - 1], NULL, 10);
    for (uint64_t seed = strtoull(argv[optind], NULL, 10); seed <= last; seed++) {
        choose_mix(seed, favoured);
        run_sequence(seed, steps, &policy);
    }
    puts("done");
    return 0;
}
