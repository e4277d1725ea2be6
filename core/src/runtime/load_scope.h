// Libraries register from static initialisers, where a failure would be thrown through the dynamic
// loader. While a LoadScope is open on a thread, a refused registration is noted and reported as a
// success instead, and whoever opened the scope raises once the loader has returned.
#ifndef TETHER_RUNTIME_LOAD_SCOPE_H_
#define TETHER_RUNTIME_LOAD_SCOPE_H_

#include <string>
#include <unordered_set>
#include <utility>

#include "runtime/support.h"
#include "runtime/thread_state.h"

namespace tether {

class LoadScope {
 public:
  // `problems` is written under the TableLock, so that a thread loading the same file can read it.
  explicit LoadScope(std::string* problems)
      : problems_(problems), outer_(std::exchange(ThisThread().load, this)) {}
  ~LoadScope() { ThisThread().load = outer_; }
  LoadScope(const LoadScope&) = delete;
  LoadScope& operator=(const LoadScope&) = delete;

  // The status for a registration that was refused. Call without the TableLock.
  static int Refuse(const std::string& problem) {
    LoadScope* scope = ThisThread().load;
    if (!scope) return Raise("RuntimeError", {problem});
    TableLock lock(TableMutex());
    scope->problems_->append(scope->problems_->empty() ? "" : "; ").append(problem);
    return 0;
  }

  // The rest of a second definition of a type must not be mixed into the first.
  static void IgnoreType(int32_t index) {
    if (LoadScope* scope = ThisThread().load) scope->ignored_types_.insert(index);
  }

  static bool IsIgnored(int32_t index) {
    LoadScope* scope = ThisThread().load;
    return scope && scope->ignored_types_.count(index) > 0;
  }

 private:
  std::string* problems_;
  LoadScope* outer_;
  std::unordered_set<int32_t> ignored_types_;
};

}  // namespace tether

#endif  // TETHER_RUNTIME_LOAD_SCOPE_H_
