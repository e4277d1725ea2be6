// Applies the policies of reflection/policy.h around a call, and steps the iterators of iterator.h.
#include <tvm/ffi/reflection/class.h>

#include "reflection/instance.h"
#include "runtime/builtin.h"

namespace tvm::ffi::details {
namespace {

// A link of an instance's `kept`.
struct Kept : Object {
  Kept() = default;
  Kept(const Kept&) = delete;
  Kept& operator=(const Kept&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the core has the API.
  ~Kept() {
    if (in_use.defined())
      Classes::API().release(std::exchange(ObjectUnsafe::Slot(in_use), nullptr));
  }

  ObjectRef patient, earlier;
  ObjectRef in_use;  // the patient or its owner, which no unique_ptr may take meanwhile

  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.Kept", Kept, Object);
};

// The instance that is a value or, for an ordinary object, stands in for it. Null for other values.
ObjectRef InstanceOrProxy(const TVMFFIAny& value, bool make) {
  if (const Instance* instance = Instance::In(value)) return GetRef<ObjectRef>(instance);
  return value.type_index >= kTVMFFIObject ? ProxyFor(ObjectOf(&value), make) : ObjectRef();
}

Instance* AsInstance(ObjectRef& object) {
  return static_cast<Instance*>(ObjectUnsafe::Slot(object));
}

void CollectInstances(const TVMFFIAny& value, std::vector<ObjectRef>* found) {
  ForEachInstance<Within::kAllContainers>(
      value, [found](Instance* instance) { found->push_back(GetRef<ObjectRef>(instance)); });
}

bool IsOwnerUnknown(const Instance* root) {
  return root->standing == Standing::kLoose || root->standing == Standing::kLent;
}

// An instance that has its object in a better way keeps that.
void MakeViews(const TVMFFIAny& result, Instance* owner) {
  ForEachInstance(result, [owner](Instance* instance) {
    ObjectRef earlier;
    const InstanceLock lock;
    Instance* root = owner->Root();
    const Instance* own_root = instance->Root();
    if (instance != root && (instance->standing == Standing::kLoose || own_root == root ||
                             (IsOwnerUnknown(own_root) && !IsOwnerUnknown(root)))) {
      earlier = instance->BecomeViewOf(root);
    }
  });
}

void MakeStatic(const TVMFFIAny& result) {
  ForEachInstance(result, [](Instance* instance) {
    const InstanceLock lock;
    if (IsOwnerUnknown(instance)) instance->standing = Standing::kStatic;
  });
}

void Invalidate(const TVMFFIAny& argument, bool itself_too) {
  ObjectRef changed = InstanceOrProxy(argument, false);
  Instance* instance = AsInstance(changed);
  if (instance == nullptr) return;
  ObjectRef earlier;
  const InstanceLock lock;
  const bool was_valid = instance->Problem() == nullptr;
  instance->InvalidateViews();
  if (itself_too && instance->standing != Standing::kView) {
    // What the instance owns cannot have been destroyed under it.
    if (instance->standing > Standing::kShared) instance->Expire(Standing::kMoved);
  } else if (!itself_too && was_valid && instance->standing == Standing::kView) {
    earlier = instance->BecomeViewOf(instance->Root());
  }
}

// An owner's views cannot be used during a call that invalidates them, since its body may free
// their objects and then run Python code. Those that the call is given are excepted.
class Suspension {
 public:
  Suspension() = default;
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;

  ~Suspension() {
    if (changes_.empty()) return;
    const InstanceLock lock;
    for (auto change = changes_.rbegin(); change != changes_.rend(); ++change) {
      Instance* root = AsInstance(change->root);
      if (root->changing_since == change->at) root->changing_since = change->before;
      uint64_t& of_class = root->cls->root->changing_since;
      if (of_class == change->at) of_class = change->of_class_before;
    }
  }

  void Add(const TVMFFIAny& argument, const TVMFFIAny* args, int32_t count) {
    ObjectRef changed = InstanceOrProxy(argument, false);
    if (!changed.defined()) return;
    std::vector<ObjectRef> given, earlier_owners;
    for (int32_t i = 0; i < count; ++i) CollectInstances(args[i], &given);
    changes_.reserve(changes_.size() + 1);
    earlier_owners.reserve(given.size());
    const InstanceLock lock;
    const auto others = std::partition(given.begin(), given.end(), [](ObjectRef& each) {
      return AsInstance(each)->standing == Standing::kView &&
             AsInstance(each)->Problem() == nullptr;
    });
    Instance* root = AsInstance(changed)->Root();
    changes_.push_back(
        {GetRef<ObjectRef>(root), root->changing_since, root->cls->root->changing_since, 0});
    root->SuspendViews();
    changes_.back().at = root->changing_since;
    for (auto view = given.begin(); view != others; ++view) {
      earlier_owners.push_back(AsInstance(*view)->BecomeViewOf(AsInstance(*view)->Root()));
    }
  }

 private:
  struct Change {
    ObjectRef root;
    uint64_t before, of_class_before, at;
  };

  std::vector<Change> changes_;
};

// Assigning a few objects by turns must not make the chain grow, nor a long chain make that slow.
bool WasKeptLately(const Instance* root, const ObjectRef& patient) {
  const auto* link = root->kept.as<Kept>();
  for (int i = 0; i < 16 && link != nullptr; ++i, link = link->earlier.as<Kept>()) {
    if (link == patient.get() || link->patient.same_as(patient)) return true;
  }
  return false;
}

void Keep(Instance* nurse, ObjectRef patient) {
  ObjectPtr<Kept> kept = make_object<Kept>();
  kept->patient = std::move(patient);
  const InstanceLock lock;
  Instance* root = nurse->Root();
  if (kept->patient.get() == root || WasKeptLately(root, kept->patient)) return;
  Instance* owner = Instance::In(AnyView(kept->patient).CopyToTVMFFIAny());
  if (owner != nullptr) owner = owner->Root();
  if (owner != nullptr && owner != root && owner->standing == Standing::kHeap &&
      owner->users >= 0) {
    ++owner->users;
    kept->in_use = GetRef<ObjectRef>(owner);
  }
  // Nothing will tell when an object that the instance does not own is done with it.
  const bool is_proxy = root->standing == Standing::kInside && !root->is_constructed;
  if (is_proxy || (root->standing > Standing::kShared && root->standing != Standing::kGiven)) {
    RetainStrong(HeaderOf(kept.get()));
  }
  kept->earlier = root->kept;
  root->kept = ObjectRef(std::move(kept));
}

void KeepAlive(const TVMFFIAny& nurse, const TVMFFIAny& patient) {
  if (nurse.type_index == kTVMFFINone || patient.type_index < kTVMFFIObject) return;
  Instance* instance = Instance::In(nurse);
  if (instance == nullptr) {
    TVM_FFI_THROW(TypeError) << "keep_alive needs an object of a Class as its nurse, not `"
                             << TypeIndexToTypeKey(nurse.type_index) << "`";
  }
  Keep(instance, GetRef<ObjectRef>(ObjectOf(&patient)));
  if (Instance::In(patient) != nullptr) return;
  // A container does not stop its items from being removed, or given to a unique_ptr.
  std::vector<ObjectRef> items;
  CollectInstances(patient, &items);
  for (ObjectRef& item : items) Keep(instance, std::move(item));
}

// Either may be a container.
void KeepSame(const TVMFFIAny& copy, const TVMFFIAny& source) {
  const auto chain_of = [](Instance* instance) {
    const InstanceLock lock;
    return instance->Root()->kept;
  };
  Instance* only = Instance::In(source);
  if (only != nullptr && !chain_of(only).defined()) return;
  std::vector<ObjectRef> copies, sources;
  CollectInstances(copy, &copies);
  CollectInstances(source, &sources);
  for (ObjectRef& each : sources) {
    const ObjectRef chain = chain_of(AsInstance(each));
    for (size_t i = 0; chain.defined() && i < copies.size(); ++i)
      Keep(AsInstance(copies[i]), chain);
  }
}

// Whether the raised error says that this very call was refused, and so did nothing.
bool WasRefused(const TVMFFIAny* args) {
  const Error error = MoveFromSafeCallRaised();
  SetSafeCallRaised(error);
  const auto record = error.extra_context().value_or(ObjectRef()).as<Map<Any, Any>>();
  return record &&
         record->Get("arguments").value_or(Any()).same_as(Any(reinterpret_cast<intptr_t>(args)));
}

class GovernedFunction : public FunctionObj {
 public:
  GovernedFunction(Function function, bool is_constructor, std::vector<CallPolicy> policies)
      : FunctionObj(Enter),
        function_(std::move(function)),
        is_constructor_(is_constructor),
        policies_(std::move(policies)) {}

 private:
  struct Call {
    // Numbered as policies do. None if there is no such argument.
    TVMFFIAny At(int32_t number) const {
      const int32_t index = number - first_argument;
      if (index < 0) return *result;
      TVMFFIAny value = index < count ? args[index] : TVMFFIAny{};
      if (value.type_index == kTVMFFIObjectRValueRef)
        SetObject(&value, *static_cast<Object**>(value.v_ptr));
      return value;
    }

    const TVMFFIAny* args;
    int32_t count, first_argument;
    const TVMFFIAny* result;
  };

  static int Enter(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    TVM_FFI_SAFE_CALL_BEGIN();
    const auto* self = static_cast<GovernedFunction*>(static_cast<Object*>(handle));
    const FunctionObj* callee = self->function_.get();
    Any made;
    const Call call{args, count, self->is_constructor_ ? 2 : 1, AnyUnsafe::Raw(&made)};
    const bool is_doomed = self->HasSideEffects() && HasUnusableInstance(args, count);
    Suspension suspension;
    for (const CallPolicy& policy : self->policies_) {
      if (Invalidates(policy) && !is_doomed) suspension.Add(call.At(policy.first), args, count);
    }
    const int status = callee->safe_call(HeaderOf(callee), args, count, AnyUnsafe::Raw(&made));
    if (status != 0 && (is_doomed || !self->HasSideEffects() || WasRefused(args))) return status;
    // A body that failed may have had its effects.
    std::optional<Error> error;
    if (status != 0) error = ErrorOfFailedCall(status);
    self->Apply(call);
    if (error) return SetSafeCallRaised(*error), -1;
    *result = AnyUnsafe::MoveAnyToTVMFFIAny(std::move(made));
    TVM_FFI_SAFE_CALL_END();
  }

  static bool HasUnusableInstance(const TVMFFIAny* args, int32_t count) {
    const InstanceLock lock;
    return std::any_of(args, args + count, [](const TVMFFIAny& value) {
      const Instance* instance = Instance::In(value);
      return instance != nullptr && instance->Problem() != nullptr;
    });
  }

  static bool Invalidates(const CallPolicy& policy) {
    return policy.kind == CallPolicy::kInvalidateViews ||
           policy.kind == CallPolicy::kInvalidateSelf;
  }

  bool HasSideEffects() const {
    return std::any_of(policies_.begin(), policies_.end(), [](const CallPolicy& policy) {
      return Invalidates(policy) || policy.kind == CallPolicy::kKeepAlive;
    });
  }

  void Apply(const Call& call) const {
    for (const CallPolicy& policy : policies_) {
      if (policy.kind == CallPolicy::kKeepAlive) {
        KeepAlive(call.At(policy.first), call.At(policy.second));
      } else if (policy.kind == CallPolicy::kKeepSame) {
        KeepSame(call.At(policy.first), call.At(policy.second));
      } else if (Invalidates(policy)) {
        Invalidate(call.At(policy.first), policy.kind == CallPolicy::kInvalidateSelf);
      } else if (policy.kind == CallPolicy::kStatic) {
        MakeStatic(*call.result);
      } else if (call.result->type_index != kTVMFFINone) {
        ObjectRef owner = InstanceOrProxy(call.At(policy.first), true);
        if (!owner.defined()) TVM_FFI_THROW(TypeError) << "The owner of a view must be an object";
        MakeViews(*call.result, AsInstance(owner));
      }
    }
  }

  Function function_;
  bool is_constructor_;
  std::vector<CallPolicy> policies_;
};

Function Govern(int32_t version, Function function, bool is_constructor, void* list, size_t count) {
  if (version != kRecordVersion) {
    TVM_FFI_THROW(RuntimeError) << "This policy needs a Tether at least as new as the headers that "
                                   "the library was built with";
  }
  const auto* first = static_cast<const CallPolicy*>(list);
  std::vector<CallPolicy> policies;
  // A result is known to be static before anything is done to it, and becomes a view only after the
  // others have ended.
  for (const auto kind :
       {CallPolicy::kStatic, CallPolicy::kKeepSame, CallPolicy::kKeepAlive,
        CallPolicy::kInvalidateSelf, CallPolicy::kInvalidateViews, CallPolicy::kView}) {
    std::copy_if(first, first + count, std::back_inserter(policies),
                 [kind](const CallPolicy& policy) { return policy.kind == kind; });
  }
  if (policies.empty()) return function;
  return Function(
      make_object<GovernedFunction>(std::move(function), is_constructor, std::move(policies)));
}

int NextItem(void* /*self*/, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  TVM_FFI_SAFE_CALL_BEGIN();
  auto step = [](Stepper& stepper) { return static_cast<void*>(&stepper); };
  TVMFFIAny address{};
  Prototype<void*, Stepper&>::Call("ffi.Iterator.__next__", step, args, count, &address);
  auto* stepper = static_cast<Stepper*>(address.v_ptr);
  const int status = stepper->step(stepper, result);
  if (status > 0) TVMFFIErrorSetRaisedFromCStr("StopIteration", "");
  if (status != 0) return -1;
  MakeViews(*result, Instance::In(args[0]));
  TVM_FFI_SAFE_CALL_END();
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltin("ffi._WithPolicies", Govern);
  reflection::ObjectDef<Kept>(reflection::init(false))
      .def_ro("patient", &Kept::patient, Unwritable())
      .def_ro("earlier", &Kept::earlier, Unwritable())
      .def_ro("in_use", &Kept::in_use, Unwritable())
      .refuse_copy_and_pickle();
  const ClassSpec spec{&typeid(Stepper), nullptr, nullptr, nullptr, nullptr};
  TypeBuilder builder(DefineClass(InfoOf<Stepper>::Get(), spec), "Steps through a C++ range.",
                      false, Gil::kHeld);
  // NextItem takes the place of the entry, as it ends an iteration without an exception.
  using Next = Any (*)(Stepper&);
  static MemberShape next =
      MemberShapeOf<OwnEntry, Role::kMethod, Next, void, PrototypeFor<Next>>::shape;
  next.entry = NextItem;
  AddMember(builder, &next, "__next__", Next());
  AddCallable<OwnEntry, Role::kMethod, void, void>(builder, "__iter__",
                                                   [](ObjectRef self) { return self; });
  builder.Finish();
}

}  // namespace tvm::ffi::details
