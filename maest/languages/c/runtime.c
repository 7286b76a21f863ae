/* The driver's fixed part. A parent forks a child, and another whenever that dies. The child reads
 * batches of cases, runs them, and writes records. worker/foreign/driver.py has the format. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

typedef union { long long i; double d; void *p; } slot;
typedef void thunk(slot *arguments, slot *result);

/* From the generated part. */
extern thunk *const __maest_thunks[];
extern const unsigned __maest_goals;
extern unsigned char __maest_stubbed[];
void __maest_list_globals(void);

/* From the sanitizers. */
int __sanitizer_get_ownership(const volatile void *);
size_t __sanitizer_get_allocated_size(const volatile void *);
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));
void __asan_poison_memory_region(const volatile void *, size_t);
int __asan_address_is_poisoned(const volatile void *);
void __asan_get_shadow_mapping(size_t *scale, size_t *offset);
const char *__asan_get_report_description(void);
int __asan_get_report_access_type(void);
void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file,
                                     unsigned *line, unsigned *column, char **address);

enum { SHOW = 1, CAREFUL = 2, RETIRE = 4, STUB = 8, FORGET = 16, HASTY = 32 };
enum { REQUESTS = 200, REPLIES, TICK_MS = 5, MOST_SLOTS = 4096, MOST_GLOBALS = 4096 };
enum { ARENAS = 16, ARENA_SIZE = 1 << 16, LONGEST_STRING = 400, MOST_WATCHED = 400 };
/* No index of 32 bits leads from one arena to anything else. */
#define ARENA_SPACE (1UL << 36)
#define MOST_A_CASE (48UL << 20)
#define MOST_HASTY_HITS 60000
#define MOST_KEPT (256L << 20)

static struct { unsigned current, has_said_why; unsigned char seen[]; } *shared;
static unsigned char *counts, *watched, request[1 << 23], replies[1 << 22], shown[1 << 16];
static unsigned *touched, touched_count, reply_size, shown_size, watched_count, flags;
static volatile int ticks_left, is_running, is_inspecting;
static char *arenas, *stack_top;
static size_t allocated;
static long kept, hits_left;
static jmp_buf cut_short;
static struct { unsigned char size, is_text, left[16], right[16]; } compared;
static struct { void *place, *copy; size_t size; } globals[MOST_GLOBALS];
static unsigned global_count;

/* The program's own memory has poisoned gaps, at which memcpy would stop. */
static void copy(void *to, const void *from, size_t size) {
    for (size_t at = 0; at < size; at++) ((volatile char *)to)[at] = ((const char *)from)[at];
}

static void flush(void) {
    for (unsigned at = 0; at < reply_size;) {
        ssize_t written = write(REPLIES, replies + at, reply_size - at);
        if (written < 0) _exit(0);
        at += written;
    }
    reply_size = 0;
}

static void record(char kind, const void *data, unsigned size) {
    unsigned head[3] = {kind, shared->current, size};
    if (reply_size + sizeof head + size > sizeof replies) flush();
    memcpy(replies + reply_size, head, sizeof head);
    if (size) memcpy(replies + reply_size + sizeof head, data, size);
    reply_size += sizeof head + size;
}

static void take(void *into, size_t size) {
    for (size_t at = 0; at < size;) {
        ssize_t got = read(REQUESTS, (char *)into + at, size - at);
        if (got <= 0) _exit(99);
        at += got;
    }
}

static void die(const char *kind, const char *detail, const char *file, unsigned line) {
    static char text[4096];
    static void *frames[40];
    is_running = 0;
    int size = snprintf(text, 3000, "%s%c%.900s%c%.900s%c%u%c%zu%c", kind, 0, detail, 0, file, 0,
                        line, 0, allocated, 0);
    for (int count = backtrace(frames, 40), at = 0; at < count; at++)
        size += sprintf(text + size, "%lx ", (unsigned long)frames[at]);
    if (flags & CAREFUL) record('G', touched, touched_count * sizeof *touched);
    record('D', text, size);
    shared->has_said_why = 1;
    flush();
    _exit(0);
}

void __asan_on_error(void) {
    die(__asan_get_report_description(), __asan_get_report_access_type() ? "write" : "read", "", 0);
}

void __ubsan_on_report(void) {
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    die("undefined", message, file, line);
}

void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
    die("assertion", condition, file, line);
    __builtin_unreachable();
}

static void on_exit_call(int status, void *unused) { die("exited", "call exit", "", 0); }

static void on_signal(int number, siginfo_t *info, void *context) {
    char *address = info->si_addr;
    if (number == SIGALRM) {
        if (is_running && --ticks_left < 0) die("timed_out", "", "", 0);
    } else if (number == SIGABRT) {
        die("exited", "call abort", "", 0);
    } else if (number != SIGSEGV && number != SIGBUS) {
        die("undefined", strsignal(number), "", 0);
    } else if (is_inspecting) {
        die("returned", "an invalid pointer", "", 0);
    } else if (address >= arenas && address < arenas + ARENAS * ARENA_SPACE) {
        die("beyond", "", "", 0);
    } else if (address < stack_top && address > stack_top - (80 << 20)) {
        die("stack-overflow", "", "", 0);
    } else {
        die(info->si_code != SI_KERNEL && address < (char *)4096 ? "null" : "wild", "", "", 0);
    }
}

static void on_malloc(const volatile void *block, size_t size) {
    kept += size;
    if (is_running && (allocated += size) > MOST_A_CASE) die("out_of_memory", "", "", 0);
}

static void on_free(const volatile void *block) {
    if (__sanitizer_get_ownership(block)) kept -= __sanitizer_get_allocated_size(block);
}

/* Its test would do what the kernel has just refused. */
static void stop_if_refused(void) {
    if (errno == EACCES || errno == EPERM) die("blocked", "use a file outside its scratch folder", "", 0);
}

/* Coverage. A branch's two goals are an even number and the next. */

int __maest_hit(unsigned goal) {
    if (!counts[goal]) touched[touched_count++] = goal;
    counts[goal] += counts[goal] < 255;
    if (flags & CAREFUL && is_running) stop_if_refused();
    if (flags & HASTY && is_running && --hits_left < 0) _longjmp(cut_short, 1);
    return 0;
}

static void watch(unsigned goal) {
    if (compared.size && watched[goal] < 4 && watched_count++ < MOST_WATCHED) {
        watched[goal]++;
        record('W', &compared, sizeof compared);
    }
}

int __maest_branch(unsigned goal, int is_taken) {
    __maest_hit(goal + !is_taken);
    if (flags & CAREFUL) {
        if (!shared->seen[goal + is_taken]) watch(goal + is_taken);
        compared.size = 0;
    }
    return is_taken;
}

static void compare(uint64_t left, uint64_t right, int size) {
    if (!(flags & CAREFUL) || (compared.size && compared.is_text)) return;
    compared.size = size, compared.is_text = 0;
    memcpy(compared.left, &left, 8), memcpy(compared.right, &right, 8);
}

/* The goals of a switch's cases are `goal` and those after it. */
void __maest_switch(unsigned goal, long long value, const long long *cases, unsigned count) {
    for (unsigned at = 0; flags & CAREFUL && at < count; at++) {
        compared.size = 0;
        compare(value, cases[at], 8);
        if (!shared->seen[goal + at]) watch(goal + at);
    }
}

#define TRACE(size, type)                                                                  \
    void __sanitizer_cov_trace_cmp##size(type a, type b) { compare(a, b, size); }          \
    void __sanitizer_cov_trace_const_cmp##size(type a, type b) { compare(b, a, size); }
TRACE(1, uint8_t) TRACE(2, uint16_t) TRACE(4, uint32_t) TRACE(8, uint64_t)
void __sanitizer_cov_trace_cmpf(float a, float b) {}
void __sanitizer_cov_trace_cmpd(double a, double b) {}
void __sanitizer_cov_8bit_counters_init(char *start, char *end) {}
void __sanitizer_cov_trace_switch(uint64_t value, uint64_t *cases) {}

static void compare_texts(const char *left, const char *right, size_t size, int stops_at_nul) {
    if (!(flags & CAREFUL) || !is_running) return;
    compared.size = size < 16 ? size : 16, compared.is_text = 1 + stops_at_nul;
    for (int at = 0, in_left = 1, in_right = 1; at < compared.size; at++) {
        in_left &= !__asan_address_is_poisoned(left + at);
        in_right &= !__asan_address_is_poisoned(right + at);
        compared.left[at] = in_left ? left[at] : 0, compared.right[at] = in_right ? right[at] : 0;
    }
}

#define SIZED(name, stops)                                                                       \
    void __sanitizer_weak_hook_##name(void *pc, const char *a, const char *b, size_t n, int r) { \
        compare_texts(a, b, n, stops);                                                           \
    }
#define ENDED(name)                                                                     \
    void __sanitizer_weak_hook_##name(void *pc, const char *a, const char *b, long r) { \
        compare_texts(a, b, 16, 1);                                                     \
    }
SIZED(memcmp, 0) SIZED(strncmp, 1) SIZED(strncasecmp, 1) ENDED(strcmp) ENDED(strcasecmp) ENDED(strstr)

static int has_new_coverage(void) {
    int is_new = 0;
    for (unsigned at = 0; at < touched_count; at++) {
        unsigned count = counts[touched[at]];
        unsigned char bucket = 1 << (count < 4 ? count - 1 : count < 8 ? 3 : count < 32 ? 4 : 5);
        is_new |= !(shared->seen[touched[at]] & bucket);
        shared->seen[touched[at]] |= bucket;
    }
    return is_new;
}

/* What the generated part calls. */

void __maest_keep(void *place, size_t size) {
    if (global_count == MOST_GLOBALS || size > ARENA_SIZE) return;
    copy(globals[global_count].copy = malloc(size), place, size);
    globals[global_count].place = place, globals[global_count++].size = size;
}

/* A stub for a faulty function asks the specification. */
int __maest_ask(slot *arguments, unsigned count, slot *result) {
    slot answer[2];
    is_running = 0;
    record('A', arguments, count * sizeof *arguments);
    flush();
    take(answer, sizeof answer);
    is_running = 1;
    *result = answer[1];
    return answer[0].i;
}

void __maest_path(slot *arguments, slot *result) {
    int file = open(result->p = "input", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (write(file, arguments[0].p, arguments[1].i) < 0) result->p = "absent";
    close(file);
}

static FILE *streams[8];
static unsigned stream_count;

void __maest_file(slot *arguments, slot *result) {
    __maest_path(arguments, result);
    result->p = streams[stream_count++ % 8] = fopen(result->p, "r+");
}

/* Cases. */

static void show(const void *data, unsigned size) {
    if (shown_size + size > sizeof shown) return;
    copy(shown + shown_size, data, size);
    shown_size += size;
}

static void show_string(const char *text) {
    size_t scale, offset;
    int size = 0;
    __asan_get_shadow_mapping(&scale, &offset);
    is_inspecting = 1;
    unsigned char mark = text ? *(volatile unsigned char *)(((size_t)text >> scale) + offset) : 0;
    if (mark == 0xfd || mark == 0xf5) die("returned", "a pointer to memory that is gone", "", 0);
    while (text && size < LONGEST_STRING && !__asan_address_is_poisoned(text + size) && text[size])
        size++;
    if (!text || size == LONGEST_STRING || __asan_address_is_poisoned(text + size)) size = -1;
    is_inspecting = 0;
    show(&size, sizeof size);
    show(text, size < 0 ? 0 : size);
}

#define NEXT(type) ({ type value; memcpy(&value, code, sizeof value); code += sizeof value; value; })

static void *owned[MOST_SLOTS];
static unsigned owned_count;

static void run(const unsigned char *code, const unsigned char *end) {
    static slot slots[MOST_SLOTS], arguments[256];
    unsigned count = 0, arena_count = 0;
    while (code < end) {
        unsigned char op = *code++;
        if (op == 'B' || op == 'A') {
            unsigned size = NEXT(unsigned), given = NEXT(unsigned);
            char *block = arenas + arena_count % ARENAS * ARENA_SPACE + ARENA_SPACE / 2;
            if (op == 'A') arena_count++, memset(block, 0, ARENA_SIZE);
            else block = owned[owned_count++] = calloc(size + !size, 1);
            if (op == 'B' && !size) __asan_poison_memory_region(block, 1);
            if (given) memcpy(block, code, given);
            slots[count++].p = block, code += given;
        } else if (op == 'L') {
            char *into = slots[NEXT(unsigned)].p;
            into += NEXT(unsigned);
            memcpy(into, &slots[NEXT(unsigned)].p, sizeof(void *));
        } else if (op == 'C') {
            unsigned function = NEXT(unsigned), given = *code++;
            for (slot *argument = arguments; argument < arguments + given; argument++) {
                unsigned char tag = *code++;
                *argument = NEXT(slot);
                if (tag) argument->p = (char *)slots[argument->i & 0xffff].p + (argument->i >> 16);
                if (tag == 2) argument->p = *(void **)argument->p;
            }
            slots[count].i = 0;
            errno = 0, is_running = 1;
            __maest_thunks[function](arguments, &slots[count++]);
            if (flags & CAREFUL) stop_if_refused();
            is_running = 0;
        } else if (op == 'R') {
            if (flags & SHOW) show(&slots[count - 1], sizeof(slot));
        } else if (op == 'T') {
            show_string(slots[count - 1].p);
        } else if (op == 'S') {
            char *block = slots[NEXT(unsigned)].p;
            unsigned size = NEXT(unsigned);
            if (size && __asan_address_is_poisoned(block)) size = 0;
            if (flags & SHOW) show(&size, sizeof size), show(block, size);
        } else if (op == 'G') {
            unsigned char must_equal = *code++;
            if ((slots[count - 1].i == NEXT(long long)) != must_equal) break;
        } else if (op == 'N') {
            if (!*(void **)slots[NEXT(unsigned)].p) break;
        }
    }
}

/* A case that is cut short is reported with a goal that no other has reached, if it has one. */
static int run_whole(const unsigned char *code, unsigned size) {
    hits_left = MOST_HASTY_HITS;
    if (!_setjmp(cut_short)) return run(code, code + size), 1;
    unsigned goal = is_running = 0;
    for (unsigned at = 0; at < touched_count; at++)
        if (!shared->seen[touched[at]]) goal = touched[at];
    record('T', &goal, sizeof goal);
    return 0;
}

static void tidy(void) {
    for (; stream_count; stream_count--) {
        FILE *stream = streams[(stream_count - 1) % 8];
        if (stream && __sanitizer_get_ownership(stream)) fclose(stream);
    }
    while (owned_count)
        if (__sanitizer_get_ownership(owned[--owned_count])) free(owned[owned_count]);
}

static void serve(void) {
    for (;;) {
        struct { unsigned flags, cases, milliseconds, size; } head;
        take(&head, sizeof head);
        take(request, head.size);
        flags = head.flags;
        if (flags & STUB) memcpy(__maest_stubbed, request, head.size);
        const unsigned char *code = request;
        for (shared->current = 0; shared->current < head.cases; shared->current++) {
            unsigned size = NEXT(unsigned);
            long kept_before = kept;
            for (unsigned at = 0; at < global_count; at++)
                memcpy(globals[at].place, globals[at].copy, globals[at].size);
            while (touched_count) counts[touched[--touched_count]] = 0;
            if (flags & CAREFUL) memset(watched, 0, __maest_goals), srand(1);
            shown_size = watched_count = allocated = compared.size = 0;
            ticks_left = head.milliseconds / TICK_MS;
            int is_whole = run_whole(code, size);
            tidy();
            code += size;
            if (!is_whole && kept <= MOST_KEPT) continue;
            if (!(flags & CAREFUL) && has_new_coverage()) record('N', 0, 0);
            for (unsigned at = 0; flags & FORGET && at < touched_count; at++)
                shared->seen[touched[at]] = 0;
            if (flags & SHOW) record('O', shown, shown_size);
            if (flags & CAREFUL) record('G', touched, touched_count * sizeof *touched);
            if (flags & CAREFUL && kept > kept_before) record('L', 0, 0);
            if (kept > MOST_KEPT) die("retired", "", "", 0);
        }
        record('E', 0, 0);
        flush();
        shared->has_said_why = flags & RETIRE;
        if (flags & RETIRE) _exit(0);
    }
}

static void be_child(char *filter, unsigned short instructions) {
    static char spare_stack[1 << 18];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    struct { unsigned short length; char *instructions; } program = {instructions, filter};
    struct itimerval tick = {{0, TICK_MS * 1000}, {0, TICK_MS * 1000}};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, 0);
    for (unsigned at = 0; at < sizeof signals / sizeof *signals; at++) sigaction(signals[at], &action, 0);
    setitimer(ITIMER_REAL, &tick, 0);
    on_exit(on_exit_call, 0);
    if (instructions && prctl(PR_SET_SECCOMP, 2, &program)) _exit(98);
    serve();
}

/* The arguments are the descriptors for requests and replies. A seccomp filter comes first. */
int main(int count, char **descriptors) {
    static char filter[1 << 14];
    void *frame;
    unsigned filter_size;
    dup2(atoi(descriptors[1]), REQUESTS), dup2(atoi(descriptors[2]), REPLIES);
    close(atoi(descriptors[1])), close(atoi(descriptors[2]));
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    take(&filter_size, sizeof filter_size), take(filter, filter_size);
    stack_top = __builtin_frame_address(0);
    shared = mmap(0, sizeof *shared + __maest_goals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    watched = calloc(__maest_goals, 1);
    arenas = mmap(0, ARENAS * ARENA_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (unsigned at = 0; at < ARENAS; at++)
        mprotect(arenas + at * ARENA_SPACE + ARENA_SPACE / 2, ARENA_SIZE, PROT_READ | PROT_WRITE);
    __maest_list_globals();
    backtrace(&frame, 1); /* Its first call loads a library. */
    setvbuf(stdout, 0, _IONBF, 0), setvbuf(stdin, 0, _IONBF, 0);
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
    record('E', 0, 0), flush();
    for (int status = 0; !(WIFEXITED(status) && WEXITSTATUS(status) == 99);) {
        shared->has_said_why = 0;
        if (!fork()) be_child(filter, filter_size / 8);
        wait(&status);
        if (!shared->has_said_why) record('K', &status, sizeof status), flush();
    }
    _exit(0);
}

/* The program may have constructors, which run before `main` and have probes too. */
__attribute__((constructor(101))) static void start_counting(void) {
    counts = calloc(__maest_goals, 1), touched = calloc(__maest_goals, sizeof *touched);
}
