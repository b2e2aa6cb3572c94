/* vgpu top: shows what each tenant is doing, from vgpud's admin socket. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/top/report.h"
#include "cli/top/table.h"
#include "host/tenants/state.h"

#define SHORTEST_INTERVAL (10 * MILLISECOND)
#define FIRST_FRAME_AFTER (200 * MILLISECOND)

static const char usage[] =
    "Usage: vgpu top [--json] [--interval TIME] [--count N] [--state DIR]\n"
    "\n"
    "Shows each tenant's memory, share of the GPU's time, waits and faults. On a terminal it goes\n"
    "on until q is pressed. Elsewhere it measures one interval, prints that and ends.\n"
    "\n"
    "  --json          print JSON, with totals since vgpud started as well\n"
    "  --interval TIME what each set of figures covers, such as 500ms or 10s (default 1s)\n"
    "  --count N       print N sets and end; as JSON, each is then on one line\n" STATE_OPTION_HELP
    "\n"
    "Example: vgpu top --json --interval 10s --count 360 > hour.jsonl\n";

struct top_options {
    const char *state;
    bool json;
    uint64_t interval;
    uint64_t count; /* 0 if not given */
};

/* The latest snapshot, and the report that it ended. */
struct watcher {
    struct state state;
    json_t *snapshot, *report;
};

static struct top_options parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"json", no_argument, NULL, 'j'},
        {"interval", required_argument, NULL, 'i'},
        {"count", required_argument, NULL, 'c'},
        {"state", required_argument, NULL, 's'},
        {0},
    };
    const struct command_line line = {"vgpu top", usage, known};
    struct top_options options = {.interval = SECOND};
    struct error error;
    for (int option; (option = command_line_next(&line, argc, argv));) {
        if (option == 'j')
            options.json = true;
        else if (option == 's')
            options.state = optarg;
        else if (option == 'c' &&
                 (!count_parse(optarg, "", &options.count, &error) || !options.count))
            command_line_refuse(&line, "--count needs a whole number above 0");
        else if (option == 'i' &&
                 (!duration_parse(optarg, &options.interval, &error) ||
                  options.interval < SHORTEST_INTERVAL || options.interval > 86400 * SECOND))
            command_line_refuse(&line, "--interval needs a time from 10ms to 24h");
    }
    if (optind < argc)
        command_line_refuse(&line, "\"%s\" is not an option", argv[optind]);
    return options;
}

static json_t *ask_for_snapshot(const struct state *state, struct error *error)
{
    char *answer;
    if (!state_ask(state, ADMIN_SNAPSHOT, &answer, error)) {
        fail_context(error, "no figures from vgpud");
        return NULL;
    }
    json_t *snapshot = answer ? json_loads(answer, 0, NULL) : NULL;
    if (!answer)
        fail(error, "no vgpud is using %.300s. Start it, or name its folder with --state.",
             state->path);
    else if (!snapshot)
        fail(error, "no figures from vgpud: %.400s", answer);
    free(answer);
    return snapshot;
}

/* Leaves the watcher as it was on failure. */
static bool take_snapshot(struct watcher *watcher, struct error *error)
{
    json_t *snapshot = ask_for_snapshot(&watcher->state, error);
    if (!snapshot)
        return false;
    json_t *report = report_between(watcher->snapshot, snapshot);
    if (!report) {
        json_decref(snapshot);
        return fail(
            error,
            "vgpud's answer lacks figures. Restart it, so that it is as new as the vgpu command.");
    }
    json_decref(watcher->snapshot);
    json_decref(watcher->report);
    watcher->snapshot = snapshot;
    watcher->report = report;
    return true;
}

static bool print_reports(struct watcher *watcher, const struct top_options *options,
                          struct error *error)
{
    struct timespec interval = to_timespec(options->interval);
    for (uint64_t done = 0; done < max_u64(options->count, 1) && !ferror(stdout); done++) {
        nanosleep(&interval, NULL);
        if (!take_snapshot(watcher, error))
            return false;
        if (options->json)
            json_dumpf(watcher->report, stdout,
                       JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12) |
                           (options->count ? JSON_COMPACT : JSON_INDENT(2)));
        else
            table_print(stdout, watcher->report, NULL);
        if (options->json || done + 1 < options->count)
            putchar('\n');
        fflush(stdout);
    }
    return true;
}

static void draw(json_t *report, const struct error *problem)
{
    char *frame = NULL;
    size_t length;
    FILE *out = open_memstream(&frame, &length);
    if (!out)
        return;
    struct screen_size size = screen_size();
    struct error shown = problem ? *problem : (struct error){""};
    size_t left = strlen(text_make_safe(shown.text));
    for (size_t done = 0; done < left; done += size.columns)
        fprintf(out, "%.*s\n", (int)size.columns, shown.text + done);
    if (!problem)
        table_print(out, report, &size);
    if (fclose(out) == 0)
        screen_show(frame);
    free(frame);
}

/* It outlasts a restart of vgpud. */
static void watch_live(struct watcher *watcher, uint64_t interval)
{
    screen_enter();
    struct error problem = {"Measuring..."};
    bool measured = false;
    uint64_t due = clock_now() + min_u64(interval, FIRST_FRAME_AFTER);
    for (enum screen_event event = SCREEN_REDRAW; event != SCREEN_QUIT; event = screen_wait(due)) {
        if (event == SCREEN_TIME_UP) {
            measured = take_snapshot(watcher, &problem);
            due = clock_now() + interval;
        }
        draw(watcher->report, measured ? NULL : &problem);
    }
    screen_leave();
}

int command_top(int argc, char **argv)
{
    struct top_options options = parse(argc, argv);
    struct watcher watcher = {0};
    struct error error;
    bool shown =
        state_locate(options.state, &watcher.state, &error) && take_snapshot(&watcher, &error);
    if (shown && !options.json && !options.count && screen_is_there())
        watch_live(&watcher, options.interval);
    else
        shown = shown && print_reports(&watcher, &options, &error);
    if (!shown)
        log_line("vgpu top", "%s", error.text);
    json_decref(watcher.snapshot);
    json_decref(watcher.report);
    return shown ? EXIT_SUCCESS : EXIT_FAILURE;
}
