/* The supervisor's process: one recording from its start to the saved file. */
#include "record/recorder.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "record/control.h"
#include "record/join.h"
#include "record/output.h"

struct recorder {
    struct assignment assignment;
    int client;
    struct record_options options;
    struct observer observer;
    struct session session;
    struct supervisor supervisor;
    struct control control;
};

static void send_bulletin(int client, struct bulletin *bulletin, const char *text)
{
    snprintf(bulletin->text, sizeof(bulletin->text), "%s", text);
    /* A client that is stopped, as by Ctrl-Z, must not hold the target up for mere progress. */
    bool may_drop = bulletin->kind == BULLETIN_PROGRESS && bulletin->done < bulletin->total;
    send(client, bulletin, offsetof(struct bulletin, text) + strlen(bulletin->text) + 1,
         MSG_NOSIGNAL | (may_drop ? MSG_DONTWAIT : 0));
}

static void send_notice(void *context, const char *message)
{
    const struct recorder *recorder = context;
    send_bulletin(recorder->client, &(struct bulletin){.kind = BULLETIN_NOTICE}, message);
}

static void send_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    const struct recorder *recorder = context;
    send_bulletin(recorder->client,
                  &(struct bulletin){.kind = BULLETIN_PROGRESS, .done = done, .total = total},
                  step);
}

static void send_end(const struct recorder *recorder, const struct error *error)
{
    const struct recording *recording = recorder->session.recording;
    struct bulletin end = {
        .kind = BULLETIN_END,
        .exec_error = recorder->assignment.launch->exec_error,
        .timed_out = recorder->control.timed_out,
    };
    if (error) {
        end.error_code = error->code;
        end.error_number = error->number;
        send_bulletin(recorder->client, &end, error->message);
        return;
    }
    ARRAY_FOR(gap, recording->gaps)
        send_bulletin(recorder->client, &(struct bulletin){.kind = BULLETIN_GAP}, gap->description);
    end.has_wait_status = recording->has_wait_status;
    end.wait_status = recording->wait_status;
    send_bulletin(recorder->client, &end, recording->engine);
}

static struct error *list_inherited(const struct recorder *recorder, id_array *descriptors)
{
    const struct assignment *assignment = &recorder->assignment;
    TRY(proc_list_numbers("/proc/self/fd", descriptors));
    uint32_t kept = 0;
    /* The list also has the descriptor by which it was read. */
    ARRAY_FOR(entry, *descriptors) {
        int number = (int)*entry;
        if (fcntl(number, F_GETFD) >= 0 && number != recorder->client &&
            number != assignment->result_file &&
            !(assignment->launch->pid && number == assignment->launch->socket) &&
            !(recorder->options.control && number == *recorder->options.control))
            descriptors->items[kept++] = *entry;
    }
    descriptors->count = kept;
    return NULL;
}

/* We must keep no pipe from ending. A path in the options may name one of them, so this is late. */
static void close_inherited(const id_array *descriptors)
{
    AUTO_CLOSE int nothing = open("/", O_PATH | O_CLOEXEC);
    ARRAY_FOR(descriptor, *descriptors)
        if (*descriptor > STDERR_FILENO || dup2(nothing, (int)*descriptor) < 0)
            close((int)*descriptor);
}

static struct error *start(struct recorder *recorder)
{
    struct session *session = &recorder->session;
    struct launch *launch = recorder->assignment.launch;
    AUTO_FREE id_array inherited = {0};
    TRY(list_inherited(recorder, &inherited));
    TRY(control_open(&recorder->control, &recorder->supervisor, &recorder->options,
                     recorder->client, recorder->assignment.client));
    /* A signal to the client's process group, SIGKILL above all, is not for us. */
    setsid();
    TRY(session_open(session, &recorder->options, USE_RECORDING));
    TRY(supervisor_open(&recorder->supervisor, session));
    TRY(session_select(session, launch->program));
    close_inherited(&inherited);
    if (control_has_lost_client(&recorder->control))
        return error_new(ERROR_SYSTEM, "ucov was killed");
    return launch->program ? supervisor_launch(&recorder->supervisor, launch)
                           : join_processes(&recorder->supervisor, recorder->assignment.client);
}

static struct error *collect(struct recorder *recorder)
{
    struct session *session = &recorder->session;
    const struct collector *collector = &session->collector;
    bool has_survivors = collector->live_threads > collector->unfollowed_threads;
    TRY(supervisor_finish(&recorder->supervisor));
    uint32_t running = recorder->options.mode == MODE_HIT ? 0 : collector_count_running(collector);
    supervisor_leave(&recorder->supervisor);
    TRY(selection_enrol_named(&session->selection, &session->modules));
    TRY(session_derive(session, running, !has_survivors && !recorder->options.pids));
    if (has_survivors && !recorder->options.pids)
        observer_notice(&recorder->observer,
                        "children of the command still run, and are no longer followed");
    session_warn_of_silence(session);
    return NULL;
}

static struct error *save(struct recorder *recorder)
{
    struct session *session = &recorder->session;
    if (session->writer)
        TRY(recording_output_finish(session->writer, recorder->options.output, session->recording,
                                    &recorder->observer));
    if (recorder->assignment.result_file < 0)
        return NULL;
    AUTO(writer) writer = NULL;
    TRY(writer_open_descriptor(recorder->assignment.result_file, "the results", &writer));
    return writer_finish_as_counts(writer, session->recording);
}

void recorder_run(int socket, void *assignment)
{
    struct recorder recorder = {.assignment = *(struct assignment *)assignment, .client = socket};
    recorder.observer = (struct observer){send_notice, send_progress, &recorder};
    recorder.options = *recorder.assignment.options;
    recorder.options.observer = &recorder.observer;

    struct error *error =
        start(&recorder) ?: control_follow(&recorder.control) ?: collect(&recorder) ?: save(&recorder);
    if (recorder.supervisor.session && !recorder.supervisor.is_leaving)
        supervisor_leave(&recorder.supervisor);
    if (recorder.session.writer)
        writer_free(TAKE(recorder.session.writer));
    control_close(&recorder.control);
    send_end(&recorder, error);
    error_free(error);

    if (chdir("/") == 0)
        supervisor_linger(&recorder.supervisor);
    supervisor_close(&recorder.supervisor);
}
