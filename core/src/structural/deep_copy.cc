// Deep copies that keep sharing and cycles, on an explicit stack.
//
// A mutable node gets its copy on the way down, as a shallow one whose children are then replaced,
// so a cycle can point to it at once and typed fields always hold valid values. An Array or a Map
// can only be made on the way up. When a cycle leads back to an unfinished one, its task is taken
// up again from there: the child it was waiting for is mutable, and has its copy by now.
#include <deque>
#include <memory>

#include "runtime/builtin.h"
#include "structural/children.h"
#include "structural/reentry.h"
#include "structural/table.h"

namespace tvm::ffi::graph {
namespace {

/// What a host language adds to a copy. Either all are set or none is.
struct Host {
  Function has_wrapper;  // (node) -> bool
  /// (node, its place if it cannot be copied here) -> its copy, or None to have it copied here
  Function substitute;
  Function copied;  // (node, copy), for the root and for nodes with wrappers
};

AnyView CopyFunction(int32_t type, bool is_for_subclass) {
  const AnyView copy =
      is_for_subclass ? Hooks::ForSubclass(type, reflection::type_attr::kSubclassCopy) : AnyView();
  return copy != nullptr ? copy : AllHooks().shallow_copy[type];
}

bool CanCopy(int32_t type) {
  return IsContainer(type) || CopyFunction(type, false) != nullptr ||
         CopyFunction(type, true) != nullptr;
}

/// A new node with the same children. Its type must pass CanCopy.
Any ShallowCopy(const Any& node, bool is_for_subclass) {
  const int32_t type = node.type_index();
  if (IsContainer(type)) return CopyOfContainer(node);
  const AnyView plain = CopyFunction(type, false);
  const AnyView chosen = CopyFunction(type, is_for_subclass || plain == nullptr);
  const bool takes_size = !Any(chosen).same_as(Any(plain));
  const auto function = chosen.cast<Function>();
  Any copy = takes_size ? function(node, 0) : function(node);
  // The setters write at this type's offsets.
  if (copy.type_index() != type) {
    TVM_FFI_THROW(TypeError) << "The shallow copy of a `" << node.GetTypeKey() << "` is a `"
                             << copy.GetTypeKey() << "`";
  }
  return copy;
}

class Copier {
 public:
  /// May be called again, also from a host's function; all calls share their copies.
  Any Copy(const Any& root, const Host& host) {
    std::vector<Task*> stack;
    for (;;) {
      if (stack.empty()) {
        if (const Any* copy = Resolve(root, host, &stack)) return *copy;
        continue;
      }
      Task& task = *stack.back();
      if (task.is_finished) {
        stack.pop_back();
      } else if (!task.is_waiting && !task.children.Next(&task.child)) {
        Finish(&task, host);
      } else {
        task.is_waiting = true;
        const Any child = task.child;
        if (const Any* copy = Resolve(child, host, &stack)) Store(&task, *copy);
      }
    }
  }

 private:
  struct Task {
    explicit Task(const Any& node) : children(node) {}

    Children children;
    Any copy;
    Any child;
    std::vector<Any> items;  // of an Array or a Map
    uint64_t taken_up_at = 0;
    bool is_waiting = false;
    bool is_finished = false;
    bool is_hosted = false;
  };

  static bool IsImmutable(int32_t type) { return type == kTVMFFIArray || type == kTVMFFIMap; }

  static std::string PlaceOn(const std::vector<Task*>& stack) {
    return DescribePlace(stack, [](const Task* task) -> const Children& { return task->children; });
  }

  /// Returns the copy if there is one, or else takes a step towards it. That step can run a host's
  /// code, after which the caller has to look at its task afresh.
  const Any* Resolve(const Any& node, const Host& host, std::vector<Task*>* stack) {
    if (IsPlain(node) || node.type_index() == kTVMFFIObject || PlanOf(node.type_index()).is_enum) {
      return &node;
    }
    Task* const* known = tasks_by_node_.Find(Address(node));
    if (known == nullptr) {
      Start(node, host, stack);
    } else if (Task* task = *known; task->copy != nullptr) {
      return &task->copy;
    } else if (std::exchange(task->taken_up_at, progress_) != progress_) {
      stack->push_back(task);
    } else {
      TVM_FFI_THROW(RecursionError) << "Cannot copy a cycle that has only immutable containers";
    }
    return nullptr;
  }

  void Start(const Any& node, const Host& host, std::vector<Task*>* stack) {
    const int32_t type = node.type_index();
    const bool is_copyable = CanCopy(type);
    const bool is_hosted = host.has_wrapper != nullptr &&
                           (stack->empty() || !is_copyable || host.has_wrapper(node).cast<bool>());
    Any copy;
    if (is_hosted && !stack->empty()) {
      CheckStack();
      copy = host.substitute(node, is_copyable ? Any() : Any(String(PlaceOn(*stack))));
      if (tasks_by_node_.Find(Address(node)) != nullptr) return;
    }
    // Code has no state to copy.
    if (copy == nullptr && (type == kTVMFFIFunction || type == kTVMFFIModule)) copy = node;
    const bool is_finished = copy != nullptr;
    if (!is_finished && !is_copyable) {
      TVM_FFI_THROW(RuntimeError) << "Cannot deep copy the `" << node.GetTypeKey() << "` at "
                                  << PlaceOn(*stack) << ": its type is not copy-constructible";
    }
    if (!is_finished && !IsImmutable(type)) {
      copy = type == kTVMFFIDict ? ObjectRef(DictObj::Empty(ContainerSize(node)))
                                 : ShallowCopy(node, is_hosted);
    }
    Task& task = tasks_.emplace_back(node);
    task.copy = copy;
    task.is_finished = is_finished;
    task.is_hosted = is_hosted;
    tasks_by_node_.At(Address(node)) = &task;
    ++progress_;
    stack->push_back(&task);
    if (is_hosted && !is_finished && copy != nullptr) host.copied(node, copy);
  }

  void Store(Task* task, const Any& copy) {
    const Children& children = task->children;
    const int32_t type = children.node().type_index();
    const Any original = std::move(task->child);
    task->is_waiting = false;
    ++progress_;
    if (IsImmutable(type) || (type == kTVMFFIDict && task->items.empty())) {
      task->items.push_back(copy);
    } else if (type == kTVMFFIDict) {
      Any key = std::move(task->items.back());
      task->items.clear();
      As<DictObj>(task->copy)->Set(std::move(key), copy);
    } else if (type == kTVMFFIList) {
      As<ListObj>(task->copy)->SetItem(static_cast<int64_t>(children.position()), copy);
    } else if (!copy.same_as(original)) {
      children.field()->Write(task->copy, copy);
    }
  }

  void Finish(Task* task, const Host& host) {
    const Any& node = task->children.node();
    task->is_finished = true;
    ++progress_;
    if (!IsImmutable(node.type_index())) return RefreshCachedHash(task->copy);
    std::vector<Any> items = std::move(task->items);
    const auto take = node.type_index() == kTVMFFIArray ? TakeArray : TakeMap;
    task->copy = take(items.data(), items.data() + items.size());
    if (task->is_hosted) host.copied(node, task->copy);
  }

  std::deque<Task> tasks_;
  Table<Task*> tasks_by_node_;
  uint64_t progress_ = 1;
};

/// The host's functions come with each call: a copier that kept them could be part of a cycle that
/// no garbage collector sees.
Function MakeCopier() {
  return Function::FromTyped([copier = std::make_shared<Copier>()](
                                 const Any& root, Function has_wrapper, Function substitute,
                                 Function copied) {
    return copier->Copy(root, {std::move(has_wrapper), std::move(substitute), std::move(copied)});
  });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.DeepCopy", [](const Any& root) { return Copier().Copy(root, {}); });
  details::DefBuiltin("ffi.MakeDeepCopier", MakeCopier);
  details::DefBuiltin("ffi.CanCopy", [](const Any& node) { return CanCopy(node.type_index()); });
  details::DefBuiltin("ffi.ShallowCopy", [](const Any& node) {
    if (!CanCopy(node.type_index())) {
      TVM_FFI_THROW(TypeError) << "Cannot copy a `" << node.GetTypeKey()
                               << "`: its type is not copy-constructible";
    }
    return ShallowCopy(node, true);
  });
}

}  // namespace tvm::ffi::graph
