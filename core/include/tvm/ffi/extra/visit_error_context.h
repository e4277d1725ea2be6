// Tells where in a graph an error arose, at no cost while there is none. Each level of a visit adds
// its node to the passing Error, and whoever catches it turns those nodes into paths from the root.
//
//   void Check(const Expr& node) {
//     TVM_FFI_VISIT_BEGIN();
//     if (IsBad(node)) TVM_FFI_VISIT_THROW(ValueError, node) << "why";
//     for (const Expr& child : node->args) Check(child);
//     TVM_FFI_VISIT_END(node);
//   }
#ifndef TVM_FFI_EXTRA_VISIT_ERROR_CONTEXT_H_
#define TVM_FFI_EXTRA_VISIT_ERROR_CONTEXT_H_

#include <tvm/ffi/container/list.h>
#include <tvm/ffi/details/core_call.h>
#include <tvm/ffi/reflection/access_path.h>

namespace tvm::ffi {

class VisitErrorContextObj : public Object {
 public:
  /// The nodes that the error has passed, innermost first. Libraries built with the reference's
  /// 0.1.16 headers put an Array here, which reads the same but must not be edited as a List.
  List<ObjectRef> reverse_visit_pattern;
  /// The extra context that the error had before.
  Optional<ObjectRef> prev_error_context;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.VisitErrorContext", VisitErrorContextObj, Object);
};

class VisitErrorContext : public ObjectRef {
 public:
  explicit VisitErrorContext(ObjectPtr<VisitErrorContextObj> context)
      : ObjectRef(std::move(context)) {}

  static Optional<VisitErrorContext> TryGetFromError(const Error& error) {
    const auto context = error.extra_context();
    return context ? context->as<VisitErrorContext>() : std::nullopt;
  }

  /// Every path from `root` that meets the recorded nodes in order, and ends at the innermost. With
  /// `allow_prefix_match`, a path that gets only part of the way ends at the last node it meets.
  static Array<reflection::AccessPath> FindAccessPaths(const ObjectRef& root,
                                                       const VisitErrorContext& context,
                                                       bool allow_prefix_match = false) {
    const Function& find = TVM_FFI_CORE_FUNCTION_("ffi.VisitErrorContext.FindAccessPaths");
    return find(root, context, allow_prefix_match).cast<Array<reflection::AccessPath>>();
  }

  /// What the `__ffi_enrich_visit_error__` of the root's type makes of an error that has a context.
  /// Otherwise, or if that hook fails, the error itself.
  TVM_FFI_COLD_CODE static Error EnrichVisitError(const Error& error, AnyView root) {
    const AnyView hook =
        details::FindTypeAttr(root.type_index(), type_attr::kEnrichVisitError.name);
    if (hook.type_index() != kTVMFFIFunction || !TryGetFromError(error).has_value()) return error;
    // The host has an exception waiting, and could not run a hook.
    if (error.kind() == "EnvErrorAlreadySet") return error;
    // These are no fault of the graph, and reworded they would no longer end the program.
    if (error.kind() == "KeyboardInterrupt" || error.kind() == "SystemExit") return error;
    try {
      return hook.cast<Function>()(error, root).cast<Error>();
    } catch (const Error&) {
      return error;
    }
  }

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(VisitErrorContext, ObjectRef, VisitErrorContextObj);
};

namespace details {

/// Changes the Error in place and returns it. Only objects are recorded, and none twice in a row.
TVM_FFI_COLD_CODE inline Error AddVisitedNode(const Error& error, AnyView node) {
  auto* cell = const_cast<ErrorObj*>(static_cast<const ErrorObj*>(error.get()));
  // An Error from before release 0.1.8 has its own text where the context would be.
  const bool has_room = cell->cause_chain != cell->kind.data;
  if (!has_room || node.type_index() < kTVMFFIStaticObjectBegin) return error;
  if (!VisitErrorContext::TryGetFromError(error).has_value()) {
    auto context = make_object<VisitErrorContextObj>();
    context->prev_error_context = error.extra_context();
    TVMFFIObjectHandle handle = ObjectUnsafe::MoveObjectPtrToTVMFFIObjectPtr(std::move(context));
    TVMFFIObjectDecRef(std::exchange(cell->extra_context, handle));
  }
  auto* object = reinterpret_cast<Object*>(node.CopyToTVMFFIAny().v_obj);
  auto* context = static_cast<VisitErrorContextObj*>(static_cast<Object*>(cell->extra_context));
  List<ObjectRef>& nodes = context->reverse_visit_pattern;
  const auto* known = static_cast<const SeqBaseObj*>(ObjectUnsafe::Slot(nodes));
  if (known->type_index() != kTVMFFIList) {
    nodes = List<ObjectRef>(ListObj::CopyFrom(static_cast<int64_t>(known->size()) + 1, known));
  }
  if (nodes.empty() || nodes.back().get() != object) nodes.push_back(GetRef<ObjectRef>(object));
  return error;
}

/// `outcome`, with `node` added to its context if it is an error.
template <typename T>
TVM_FFI_INLINE Expected<T> Leaving(AnyView node, Expected<T> outcome) {
  if (TVM_FFI_PREDICT_FALSE(outcome.is_err())) AddVisitedNode(outcome.error(), node);
  return outcome;
}

/// `outcome` as it ends a pass over `root`.
template <typename T>
Expected<T> LeavingRoot(AnyView root, Expected<T> outcome) {
  if (outcome.is_ok()) return outcome;
  return VisitErrorContext::EnrichVisitError(outcome.error(), root);
}

struct VisitThrower {
  ThrowSite site;
  Any node;

  Error operator&(std::ostream& draft) const {
    return AddVisitedNode(ErrorAt(site, MessageDraft::TextOf(draft)), node);
  }
};

}  // namespace details
}  // namespace tvm::ffi

#define TVM_FFI_VISIT_BEGIN() \
  try {                       \
  static_cast<void>(0)

#define TVM_FFI_VISIT_END(node)                                  \
  }                                                              \
  catch (const ::tvm::ffi::Error& tvm_ffi_caught) {              \
    ::tvm::ffi::details::AddVisitedNode(tvm_ffi_caught, (node)); \
    throw;                                                       \
  }

// For a function that returns an Expected.
#define TVM_FFI_VISIT_END_RETURN_EXPECTED(node)                                                 \
  }                                                                                             \
  catch (const ::tvm::ffi::Error& tvm_ffi_caught) {                                             \
    return ::tvm::ffi::Unexpected(::tvm::ffi::details::AddVisitedNode(tvm_ffi_caught, (node))); \
  }

// NOLINTBEGIN(bugprone-macro-parentheses): the message follows the expansion.
#define TVM_FFI_VISIT_THROW(Kind, node)                                                           \
  throw(                                                                                          \
      ::tvm::ffi::details::VisitThrower{{#Kind, __FILE__, TVM_FFI_FUNC_SIG, __LINE__}, (node)}) & \
      ::tvm::ffi::details::MessageDraft().stream()
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TVM_FFI_EXTRA_VISIT_ERROR_CONTEXT_H_
