// Part of every sanitized program, so that those which tests start with a bare environment have
// these settings too. A report aborts: exit status 1 could pass for an expected refusal.

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

const char* __asan_default_options() { return "abort_on_error=1"; }
const char* __ubsan_default_options() { return "abort_on_error=1:print_stacktrace=1"; }
const char* __tsan_default_options() { return "abort_on_error=1:halt_on_error=1"; }
// The packaged RocksDB is not instrumented, so the counts that guard its own memory are unseen.
const char* __tsan_default_suppressions() {
  return "race:rocksdb::Version::Unref\nrace:rocksdb::Arena::~Arena\n";
}
}
// NOLINTEND(bugprone-reserved-identifier)
