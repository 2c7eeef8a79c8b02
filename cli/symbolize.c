#include "symbolize.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"

typedef struct report_line {
    const char *text;
    /* Of a frame; `module` is NULL on any other line. */
    int prefix_length;
    char *module;
    unsigned long long offset;
    bool asked;
    char *answer; /* the lines to print in its place */
} report_line;

static report_line parse_line(const char *text) {
    report_line line = {.text = text};
    int open = 0;
    int end = 0;
    sscanf(text, " #%*u 0x%*x (%n", &open);
    const char *plus = strrchr(text, '+'); /* a module's name may hold one too */
    if (open && plus && sscanf(plus, "+0x%llx)%n", &line.offset, &end) == 1 && end && !plus[end]) {
        line.prefix_length = open - 1;
        line.module = format_text("%.*s", (int)(plus - text) - open, text + open);
    }
    return line;
}

/* Both tools read one address a line, and answer with the address followed by two lines for the
 * function and for each that it was inlined into. */
static bool run_symbolizer(char *module, FILE *questions, FILE *answers) {
    char *const tools[][9] = {
        {"llvm-symbolizer", "--output-style=GNU", "-a", "-f", "-i", "-C", "-e", module, NULL},
        {"addr2line", "-a", "-f", "-i", "-C", "-e", module, NULL},
    };
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, fileno(questions), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, fileno(answers), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    rewind(questions);
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(tools) && !found; i++) {
        pid_t tool;
        found = posix_spawnp(&tool, tools[i][0], &files, NULL, tools[i], environ) == 0;
        if (found) {
            waitpid(tool, NULL, 0);
        }
    }
    posix_spawn_file_actions_destroy(&files);
    rewind(answers);
    return found;
}

static bool read_line(FILE *in, char **line, size_t *capacity) {
    if (getline(line, capacity, in) <= 0) {
        return false;
    }
    (*line)[strcspn(*line, "\n")] = '\0';
    return true;
}

static void add_answer(report_line *frame, const char *function, char *place) {
    char *remark = strstr(place, " (discriminator ");
    if (remark) {
        *remark = '\0';
    }
    const char *line_number = strrchr(place, ':');
    const bool has_place = place[0] != '?' && line_number && strtoul(line_number + 1, NULL, 10) > 0;
    if (function[0] == '?' && !has_place) {
        return;
    }
    char *earlier = frame->answer;
    frame->answer =
        format_text("%s%.*sin %s %s\n", earlier ? earlier : "", frame->prefix_length, frame->text,
                    function, has_place ? place : frame->text + frame->prefix_length);
    free(earlier);
}

static void read_answers(FILE *answers, report_line *lines, const size_t *frames, size_t count) {
    char *function = NULL;
    char *place = NULL;
    size_t function_capacity = 0;
    size_t place_capacity = 0;
    size_t answered = 0;
    while (read_line(answers, &function, &function_capacity)) {
        if (strncmp(function, "0x", 2) == 0) {
            answered++;
        } else if (answered >= 1 && answered <= count &&
                   read_line(answers, &place, &place_capacity)) {
            add_answer(&lines[frames[answered - 1]], function, place);
        }
    }
    free(function);
    free(place);
}

/* Looks up all the frames in the first line's module at once, since loading one is the slow part.
 */
static bool look_up_module(report_line *lines, size_t count) {
    FILE *questions = tmpfile();
    FILE *answers = tmpfile();
    size_t *frames = resize_array(NULL, count, sizeof *frames);
    size_t asked = 0;
    for (size_t i = 0; questions && i < count; i++) {
        if (lines[i].module && strcmp(lines[i].module, lines[0].module) == 0) {
            fprintf(questions, "0x%llx\n", lines[i].offset);
            lines[i].asked = true;
            frames[asked++] = i;
        }
    }
    const bool ran = questions && answers && run_symbolizer(lines[0].module, questions, answers);
    if (ran) {
        read_answers(answers, lines, frames, asked);
    }
    free(frames);
    if (questions) {
        fclose(questions);
    }
    if (answers) {
        fclose(answers);
    }
    return ran;
}

void symbolize_report(char *report, FILE *out) {
    size_t count = 0;
    for (const char *at = report; *at; at++) {
        count += *at == '\n' || !at[1];
    }
    report_line *lines = resize_array(NULL, count, sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        lines[i] = parse_line(strsep(&report, "\n"));
    }
    bool has_tool = true;
    for (size_t i = 0; i < count; i++) {
        if (lines[i].module && !lines[i].asked && has_tool) {
            has_tool = look_up_module(lines + i, count - i);
        }
        if (lines[i].answer) {
            fputs(lines[i].answer, out);
        } else {
            fprintf(out, "%s\n", lines[i].text);
        }
        free(lines[i].module);
        free(lines[i].answer);
    }
    if (!has_tool) {
        fputs("picket: install llvm-symbolizer or addr2line to see functions and lines\n", out);
    }
    free(lines);
}
