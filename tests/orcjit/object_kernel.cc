// A C++ object file for the object loader, and every way for its code to outlive its module.
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <memory>
#include <stdexcept>
#include <vector>

using namespace tvm::ffi;

namespace {

struct Table {
  Table() : squares(100), scratch(new char[1000]) {
    for (int i = 0; i < 100; ++i) squares[i] = i * i;
  }
  ~Table() {  // NOLINT(bugprone-exception-escape)
    if (auto report = Function::GetGlobal("object_test.destroyed")) (*report)();
  }
  std::vector<int> squares;
  std::unique_ptr<char[]> scratch;
} table;

struct NodeObj : Object {
  explicit NodeObj(Any next_) : next(std::move(next_)) {}
  virtual ~NodeObj() = default;
  Any next;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("object_test.Node", NodeObj, Object);
};

struct HeapAllocator {
  void AllocData(DLTensor* tensor) { tensor->data = new float[tensor->shape[0]](); }
  void FreeData(DLTensor* tensor) { delete[] static_cast<float*>(tensor->data); }
};

int Square(int i) {
  TVM_FFI_CHECK(i >= 0, ValueError) << "negative: " << i;
  return table.squares.at(i);
}

std::string Attempt(const Function& f) {
  try {
    return f().cast<std::string>();
  } catch (const Error& error) {
    return error.kind();
  }
}

Any Chain(int length) {
  Any head;
  while (length-- > 0) head = ObjectRef(make_object<NodeObj>(head));
  return head;
}

Function Closure(int i) {
  return Function::FromTyped([i] { return Square(i); });
}

Tensor Zeros(int64_t n) {
  return Tensor::FromNDAlloc(HeapAllocator(), {n}, {kDLFloat, 32, 1}, {kDLCPU, 0});
}

void Fill(Dict<int, int> dict, int n) {
  for (int i = 0; i < n; ++i) dict.Set(i, i);
}

void Reserve(int64_t bytes) { table.scratch.reset(new char[bytes]); }
int64_t Address() { return reinterpret_cast<int64_t>(&Square); }

}  // namespace

#ifdef WITH_REFERENCE_HEADERS
TVM_FFI_DLL_EXPORT_TYPED_FUNC(square, Square);
#else
TVM_FFI_DLL_EXPORT_TYPED_FUNC(square, Square, reflection::arg("i") = 3, "The square of i.");
#endif
TVM_FFI_DLL_EXPORT_TYPED_FUNC(attempt, Attempt);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(chain, Chain);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(closure, Closure);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(zeros, Zeros);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fill, Fill);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(reserve, Reserve);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(address, Address);
