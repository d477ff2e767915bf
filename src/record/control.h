/* While a recording runs: the client's signals, snapshots, time limits, and when it is over. */
#pragma once

#include "record/supervisor.h"

struct control {
    struct supervisor *supervisor;
    const struct record_options *options;
    int client;
    int monitor; /* a helper in the client's process group, or -1 */
    pid_t client_pid, group;
    bool shares_stops, is_client_stopped, has_relayed_stop;
    bool must_stop, timed_out, has_announced_orphans;
    double deadline, next_flush;     /* by clock_seconds(), or 0 */
    double group_signal_times[NSIG]; /* when each last went to the whole group */
};

/* Call it while we are still in the client's process group. */
MUST_CHECK struct error *control_open(struct control *control, struct supervisor *supervisor,
                                      const struct record_options *options, int client,
                                      pid_t client_pid);

/* Does nothing to a zeroed control. */
void control_close(struct control *control);

bool control_has_lost_client(const struct control *control);

/* Serves the target until the recording is over. */
MUST_CHECK struct error *control_follow(struct control *control);
