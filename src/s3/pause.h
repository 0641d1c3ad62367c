#pragma once

#include <atomic>

#include "ebbcache/origin.h"

namespace ebbcache::s3 {

// Remembers whether a handler has paused its transfer. Thread-safe.
class PauseGate {
 public:
  // Makes one call to the handler. A Resume() during that call undoes the pause that it returns.
  template <typename Call>
  Flow Deliver(const Call& call) {
    paused_ = true;
    const Flow flow = call();
    if (flow != Flow::kPause) paused_ = false;
    return flow;
  }

  // True if there may have been a pause to undo.
  bool Resume() { return paused_.exchange(false); }
  bool paused() const { return paused_; }

 private:
  std::atomic<bool> paused_ = false;
};

inline Error Cancelled() { return {ErrorCode::kCancelled, "the request was cancelled"}; }

}  // namespace ebbcache::s3
