// A path from the root of an object graph to one of its values. A path is its parent plus one step,
// so paths with a common beginning share it, and extending one takes constant time.
#ifndef TVM_FFI_REFLECTION_ACCESS_PATH_H_
#define TVM_FFI_REFLECTION_ACCESS_PATH_H_

#include <tvm/ffi/cast.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/reflection/registry.h>

#include <vector>

namespace tvm::ffi::reflection {

/// The `Missing` kinds name the place of something that only the other side of a comparison has.
enum class AccessKind : int32_t {
  kAttr = 0,
  kArrayItem = 1,
  kMapItem = 2,
  kAttrMissing = 3,
  kArrayItemMissing = 4,
  kMapItemMissing = 5,
};

class AccessStep;
class AccessPath;

class AccessStepObj : public Object {
 public:
  AccessKind kind;
  Any key;

  explicit AccessStepObj(AccessKind kind = AccessKind::kAttr, Any key = nullptr)
      : kind(kind), key(std::move(key)) {}

  /// Keys compare as they do in a Map.
  inline bool StepEqual(const AccessStep& other) const;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindConstTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.reflection.AccessStep", AccessStepObj, Object);
};

class AccessStep : public ObjectRef {
 public:
  AccessStep(AccessKind kind, Any key)
      : ObjectRef(make_object<AccessStepObj>(kind, std::move(key))) {}

  static AccessStep Attr(String name) { return {AccessKind::kAttr, std::move(name)}; }
  static AccessStep ArrayItem(int64_t index) { return {AccessKind::kArrayItem, index}; }
  static AccessStep MapItem(Any key) { return {AccessKind::kMapItem, std::move(key)}; }
  static AccessStep AttrMissing(String name) { return {AccessKind::kAttrMissing, std::move(name)}; }
  static AccessStep ArrayItemMissing(int64_t index) {
    return {AccessKind::kArrayItemMissing, index};
  }
  static AccessStep MapItemMissing(Any key = nullptr) {
    return {AccessKind::kMapItemMissing, std::move(key)};
  }

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(AccessStep, ObjectRef, AccessStepObj);
};

inline bool AccessStepObj::StepEqual(const AccessStep& other) const {
  return kind == other->kind && AnyEqual()(key, other->key);
}

class AccessPathObj : public Object {
 public:
  // The root has neither a parent nor a step.
  Optional<ObjectRef> parent;
  Optional<AccessStep> step;
  int32_t depth = 0;

  AccessPathObj() = default;
  AccessPathObj(Optional<ObjectRef> parent, Optional<AccessStep> step, int32_t depth)
      : parent(std::move(parent)), step(std::move(step)), depth(depth) {}

  inline Optional<AccessPath> GetParent() const;
  inline AccessPath Extend(AccessStep next) const;
  inline AccessPath Attr(String name) const;
  inline AccessPath ArrayItem(int64_t index) const;
  inline AccessPath MapItem(Any key) const;
  inline AccessPath AttrMissing(String name) const;
  inline AccessPath ArrayItemMissing(int64_t index) const;
  inline AccessPath MapItemMissing(Any key) const;

  /// From the root down.
  Array<AccessStep> ToSteps() const {
    std::vector<AccessStep> steps;
    for (const AccessPathObj* path = this; path != nullptr; path = path->Up()) {
      if (path->step.has_value()) steps.push_back(*path->step);
    }
    return {steps.rbegin(), steps.rend()};
  }

  inline bool PathEqual(const AccessPath& other) const;
  /// A path is a prefix of itself.
  inline bool IsPrefixOf(const AccessPath& other) const;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindConstTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.reflection.AccessPath", AccessPathObj, Object);

 private:
  /// Checked, because a path that was loaded from a file can have any object for its parent,
  /// even itself.
  const AccessPathObj* Up() const {
    const auto* up = parent.as<AccessPathObj>();
    if (up != nullptr && up->depth >= depth) {
      TVM_FFI_THROW(ValueError) << "An AccessPath of depth " << depth
                                << " cannot have a parent of depth " << up->depth;
    }
    return up;
  }

  static bool StepsEqual(const AccessPathObj* lhs, const AccessPathObj* rhs) {
    for (; lhs != rhs; lhs = lhs->Up(), rhs = rhs->Up()) {
      if (lhs == nullptr || rhs == nullptr) return false;
      if (lhs->step.has_value() != rhs->step.has_value()) return false;
      if (lhs->step.has_value() && !(*lhs->step)->StepEqual(*rhs->step)) return false;
    }
    return true;
  }
};

class AccessPath : public ObjectRef {
 public:
  static AccessPath Root() { return AccessPath(make_object<AccessPathObj>()); }

  template <typename Iterator>
  static AccessPath FromSteps(Iterator first, Iterator last) {
    AccessPath path = Root();
    for (; first != last; ++first) path = path->Extend(*first);
    return path;
  }
  static AccessPath FromSteps(const Array<AccessStep>& steps) {
    return FromSteps(steps.begin(), steps.end());
  }

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(AccessPath, ObjectRef, AccessPathObj);

 private:
  friend class AccessPathObj;
  explicit AccessPath(ObjectPtr<AccessPathObj> path) : ObjectRef(std::move(path)) {}
};

/// The path in the left operand of a comparison, and the path in the right one.
using AccessPathPair = Tuple<AccessPath, AccessPath>;

inline Optional<AccessPath> AccessPathObj::GetParent() const {
  if (const AccessPathObj* up = Up()) return GetRef<AccessPath>(up);
  return std::nullopt;
}

inline AccessPath AccessPathObj::Extend(AccessStep next) const {
  const auto deeper = static_cast<int32_t>(int64_t{depth} + 1);
  return AccessPath(make_object<AccessPathObj>(GetRef<ObjectRef>(this), std::move(next), deeper));
}

inline AccessPath AccessPathObj::Attr(String name) const {
  return Extend(AccessStep::Attr(std::move(name)));
}
inline AccessPath AccessPathObj::ArrayItem(int64_t index) const {
  return Extend(AccessStep::ArrayItem(index));
}
inline AccessPath AccessPathObj::MapItem(Any key) const {
  return Extend(AccessStep::MapItem(std::move(key)));
}
inline AccessPath AccessPathObj::AttrMissing(String name) const {
  return Extend(AccessStep::AttrMissing(std::move(name)));
}
inline AccessPath AccessPathObj::ArrayItemMissing(int64_t index) const {
  return Extend(AccessStep::ArrayItemMissing(index));
}
inline AccessPath AccessPathObj::MapItemMissing(Any key) const {
  return Extend(AccessStep::MapItemMissing(std::move(key)));
}

inline bool AccessPathObj::PathEqual(const AccessPath& other) const {
  return depth == other->depth && StepsEqual(this, other.get());
}

inline bool AccessPathObj::IsPrefixOf(const AccessPath& other) const {
  const AccessPathObj* beginning = other.get();
  while (beginning != nullptr && beginning->depth > depth) beginning = beginning->Up();
  return StepsEqual(this, beginning);
}

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_ACCESS_PATH_H_
