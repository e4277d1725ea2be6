// What kernel libraries write, limited to what compiles with both our headers and the reference's.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

namespace idioms {

using tvm::ffi::Any;
using tvm::ffi::Function;
using tvm::ffi::Optional;
using tvm::ffi::String;
using tvm::ffi::TensorView;

struct TagObj : tvm::ffi::Object {
  explicit TagObj(String tag_text) : text(std::move(tag_text)) {}

  String text;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("idioms.Tag", TagObj, tvm::ffi::Object);
};

template <typename T, int kScale>
double Scale(T x, Optional<int64_t> offset, const Optional<TensorView>& tensor) {
  TVM_FFI_ICHECK_GE(x, 0) "x is negative";
  if (tensor.has_value()) {
    TVM_FFI_ICHECK_EQ(tensor.value().dtype(), (DLDataType{kDLFloat, 32, 1})) << "wrong dtype";
  }
  return x * kScale + static_cast<double>(offset.value_or(0));
}

tvm::ffi::ObjectRef MakeTag(const String& text) {
  return tvm::ffi::ObjectRef(tvm::ffi::make_object<TagObj>(text + "!"));
}

Function Reader() {
  return Function::FromTyped([](const TagObj* tag) {
    if (tag->text == "!") TVM_FFI_THROW(KeyError) << "empty " << 1;
    return tag->text;
  });
}

Any Attempt(const Function& f, const Any& argument) {
  try {
    return f(argument);
  } catch (const tvm::ffi::Error& error) {
    return error.kind() + ": " + error.what();
  }
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(scale, (Scale<double, 3>));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_tag, MakeTag)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(reader, Reader)

#ifdef WITH_REFERENCE_HEADERS
TVM_FFI_DLL_EXPORT_TYPED_FUNC(attempt, Attempt)
#else
using tvm::ffi::reflection::arg;
TVM_FFI_DLL_EXPORT_TYPED_FUNC(attempt, Attempt, arg("f"), arg("argument") = 1.5, "Catches.")
#endif

}  // namespace idioms
