// DuckDB comes compiled, so ThreadSanitizer sees its mutexes but not the atomics by which it hands
// tasks from thread to thread. These functions stand in front of DuckDB's own, and say what comes
// before what. Tasks that run side by side stay unordered.

#include <dlfcn.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are not ours.
extern "C" {
void __tsan_acquire(void* address);
void __tsan_release(void* address);

[[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "halt_on_error=1 ignore_noninstrumented_modules=1";
}

// Whichever task lets go of a pipeline last destroys its scan, and that count is out of reach.
[[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "race:duckdb::TableScanGlobalSourceState::~TableScanGlobalSourceState";
}
}

namespace {

char scheduled;
char finished;

// Each function takes its arguments in three registers at most, and returns its result in one.
long call_duckdb(const char* symbol, void* self, void* first, void* second) {
  using Function = long (*)(void*, void*, void*);
  return reinterpret_cast<Function>(::dlsym(RTLD_NEXT, symbol))(self, first, second);
}

void nothing() {}

void hand_out() {
  __tsan_release(&scheduled);
}

void take_up() {
  __tsan_acquire(&scheduled);
}

void finish() {
  __tsan_release(&finished);
}

void follow() {
  __tsan_acquire(&finished);
}

void follow_and_finish() {
  follow();
  finish();
}

}  // namespace

#define AROUND(symbol, before, after)                                                            \
  extern "C" [[gnu::visibility("default")]] long symbol(void* self, void* first, void* second) { \
    before();                                                                                    \
    const long result = call_duckdb(#symbol, self, first, second);                               \
    after();                                                                                     \
    return result;                                                                               \
  }

// clang-format off
AROUND(_ZN6duckdb8Pipeline11ResetSourceEb, follow, hand_out)
AROUND(_ZN6duckdb8Pipeline11GetProgressERNS_12ProgressDataE, take_up, nothing)
AROUND(_ZN6duckdb13TaskScheduler12ScheduleTaskERNS_13ProducerTokenENS_10shared_ptrINS_4TaskELb1EEE, hand_out, nothing)
AROUND(_ZN6duckdb13TaskScheduler13ScheduleTasksERNS_13ProducerTokenERNS_6vectorINS_10shared_ptrINS_4TaskELb1EEELb1ESaIS6_EEE, hand_out, nothing)
AROUND(_ZN6duckdb12ExecutorTask7ExecuteENS_17TaskExecutionModeE, take_up, finish)
AROUND(_ZN6duckdb5Event10FinishTaskEv, finish, nothing)
AROUND(_ZN6duckdb5Event6FinishEv, follow_and_finish, nothing)
AROUND(_ZN6duckdb12ExecutorTaskD2Ev, follow_and_finish, nothing)
AROUND(_ZN6duckdb8Executor11CancelTasksEv, follow, follow)
// clang-format on
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
