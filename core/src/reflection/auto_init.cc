// Builds objects from their reflected fields.
//
// Every argument is matched to a field before anything is set. The fields are listed afresh for
// each call, on the stack, because an ancestor may register its own after its child did.
#include "reflection/auto_init.h"

#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/creator.h>

#include <array>
#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "runtime/builtin.h"
#include "runtime/load_scope.h"
#include "runtime/type_table.h"

namespace tvm::ffi::details {
namespace {

const Object* KwargsMarker() {
  // A plain atomic rather than a guarded static, which a fork could leave locked.
  static std::atomic<const Object*> marker{nullptr};
  if (marker.load(std::memory_order_acquire) == nullptr) {
    Any permanent = Function::GetGlobalRequired("ffi.GetKwargsObject")();
    marker.store(permanent.as<Object>(), std::memory_order_release);
  }
  return marker.load(std::memory_order_relaxed);
}

struct Slot {
  const TVMFFIFieldInfo* field;
  const AnyView* value;  // null until an argument is matched to the field

  bool Has(int64_t flags) const { return (field->flags & flags) != 0; }
  std::string_view name() const { return ToStringView(field->name); }
};

// The fields of one type, and the argument that each is to receive.
class Assignment {
 public:
  // Fields with any of the flags `hidden` take no argument.
  Assignment(const TVMFFITypeInfo* type, int64_t hidden) : type_(type), hidden_(hidden) {
    reflection::ForEachFieldInfo(type, [&](const TVMFFIFieldInfo* field) {
      if (size_ == few_.size()) many_.assign(few_.begin(), few_.end());
      if (size_ < few_.size()) {
        few_[size_] = {field, nullptr};
      } else {
        many_.push_back({field, nullptr});
      }
      ++size_;
    });
  }

  void MatchPositions(PackedArgs args) {
    int taken = 0;
    int places = 0;
    for (bool defaulted : {false, true}) {
      for (Slot& slot : *this) {
        if (slot.Has(hidden_ | kTVMFFIFieldFlagBitMaskKwOnly)) continue;
        if (slot.Has(kTVMFFIFieldFlagBitMaskHasDefault) != defaulted) continue;
        ++places;
        if (taken < args.size()) slot.value = args.data() + taken++;
      }
    }
    if (taken < args.size()) {
      TVM_FFI_THROW(TypeError) << "`" << KeyOf(type_) << "` takes at most " << places
                               << " positional arguments but got " << args.size();
    }
  }

  void MatchNames(PackedArgs pairs) {
    if (pairs.size() % 2 != 0) {
      TVM_FFI_THROW(TypeError) << "The fields of `" << KeyOf(type_)
                               << "` must be given as pairs of a name and a value";
    }
    for (int i = 0; i < pairs.size(); i += 2) {
      Slot& slot = Find(pairs[i].cast<String>());
      if (slot.value != nullptr) {
        TVM_FFI_THROW(TypeError) << "`" << KeyOf(type_) << "` got multiple values for field `"
                                 << slot.name() << "`";
      }
      slot.value = pairs.data() + i + 1;
    }
  }

  void RequireComplete() {
    for (const Slot& slot : *this) {
      if (slot.value != nullptr || slot.Has(hidden_ | kTVMFFIFieldFlagBitMaskHasDefault)) continue;
      TVM_FFI_THROW(TypeError) << "Required field `" << slot.name() << "` not set in type `"
                               << KeyOf(type_) << "`";
    }
  }

  void Store(const Object* object) {
    for (const Slot& slot : *this) {
      void* address = FieldAddress(object, slot.field);
      if (slot.value != nullptr) {
        const TVMFFIAny value = slot.value->CopyToTVMFFIAny();
        if (reflection::CallFieldSetter(slot.field, address, &value) != 0) Rethrow(slot);
      } else if (slot.Has(kTVMFFIFieldFlagBitMaskHasDefault)) {
        reflection::SetFieldToDefault(slot.field, address);
      }
    }
  }

  Slot* begin() { return many_.empty() ? few_.data() : many_.data(); }
  Slot* end() { return begin() + size_; }

 private:
  // From the end, since a child's field hides an ancestor's of the same name.
  Slot& Find(const String& name) {
    for (Slot* slot = end(); slot-- != begin();) {
      if (name.compare(slot->field->name) != 0) continue;
      if (!slot->Has(hidden_)) return *slot;
      TVM_FFI_THROW(TypeError) << "Field `" << name << "` of `" << KeyOf(type_)
                               << "` is not a parameter of its constructor";
    }
    TVM_FFI_THROW(TypeError) << "Type `" << KeyOf(type_) << "` does not have field `" << name
                             << "`";
    TVM_FFI_UNREACHABLE();
  }

  // A C++ setter does not know its field's name. A host's error must be passed on as it is.
  [[noreturn]] void Rethrow(const Slot& slot) const {
    Error error = MoveFromSafeCallRaised();
    const std::string kind = error.kind();
    if (slot.Has(kTVMFFIFieldFlagBitSetterIsFunctionObj) ||
        (kind != "TypeError" && kind != "OverflowError")) {
      throw std::move(error);
    }
    const std::string place = std::string(KeyOf(type_)) + "." + std::string(slot.name());
    throw Error(kind, "Cannot set `" + place + "`: " + error.message(), error.backtrace());
  }

  const TVMFFITypeInfo* type_;
  int64_t hidden_;
  size_t size_ = 0;
  std::array<Slot, 24> few_;
  std::vector<Slot> many_;
};

void MatchCall(Assignment* assignment, PackedArgs args) {
  int count = 0;
  while (count < args.size() && (args[count].type_index() != kTVMFFIObject ||
                                 args[count].as<Object>() != KwargsMarker())) {
    ++count;
  }
  assignment->MatchPositions(args.Slice(0, count));
  if (count < args.size()) assignment->MatchNames(args.Slice(count + 1));
  assignment->RequireComplete();
}

ObjectRef MakeAndStore(const TVMFFITypeInfo* type, Assignment* assignment,
                       TVMFFIObjectCreator creator = nullptr) {
  TVMFFIObjectHandle made = nullptr;
  if (creator != nullptr) TVM_FFI_CHECK_SAFE_CALL(creator(&made));
  ObjectRef object = made != nullptr ? ObjectUnsafe::Adopt<ObjectRef>(static_cast<Object*>(made))
                                     : ObjectRef(CreateEmptyObject(type));
  assignment->Store(object.get());
  return object;
}

void MakeObjectFromPackedArgs(PackedArgs args, Any* result) {
  if (args.size() == 0) {
    TVM_FFI_THROW(TypeError) << "ffi.MakeObjectFromPackedArgs needs a type key or index";
  }
  const TVMFFITypeInfo* type = RequireObjectType(
      args[0].type_index() == kTVMFFIInt ? args[0].cast<int64_t>()
                                         : TypeKeyToIndex(std::string(args[0].cast<String>())));
  Assignment assignment(RequireCreator(type), 0);
  assignment.MatchNames(args.Slice(1));
  assignment.RequireComplete();
  *result = MakeAndStore(type, &assignment);
}

}  // namespace

const TVMFFITypeInfo* RequireObjectType(int64_t index) {
  if (index >= kTVMFFIObject && index <= INT32_MAX) {
    const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(static_cast<int32_t>(index));
    if (type->type_index == index) return type;
  }
  TVM_FFI_THROW(ValueError) << "No object type has the index " << index;
  TVM_FFI_UNREACHABLE();
}

void InitFields(const TVMFFITypeInfo* type, const Object* object, PackedArgs args) {
  Assignment assignment(type, kTVMFFIFieldFlagBitMaskInitOff);
  MatchCall(&assignment, args);
  assignment.Store(object);
}

void RegisterAutoInit(const TVMFFITypeInfo* type) {
  // The type may yet be told to forget its creator.
  const TVMFFIObjectCreator creator = type->metadata != nullptr ? type->metadata->creator : nullptr;
  SetTypeAttr(type->type_index, reflection::type_attr::kInit,
              Function::FromPacked([type, creator](PackedArgs args, Any* result) {
                Assignment assignment(type, kTVMFFIFieldFlagBitMaskInitOff);
                MatchCall(&assignment, args);
                *result = MakeAndStore(type, &assignment, creator);
              }));
}

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltinPacked("ffi.MakeObjectFromPackedArgs", MakeObjectFromPackedArgs);
  DefBuiltin("ffi._RegisterFFIInit",
             [](int64_t index) { RegisterAutoInit(RequireObjectType(index)); });
  // Nothing then makes a blank object of the type and fills in its fields, but that constructor.
  DefBuiltin("ffi._ForgetCreator", [](int64_t index) {
    const int32_t known = RequireObjectType(index)->type_index;
    if (!tether::LoadScope::IsIgnored(known))
      tether::FindType(known)->own_metadata.creator = nullptr;
  });
}

}  // namespace tvm::ffi::details
