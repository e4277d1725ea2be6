// Shape, Tensor, TensorView and TensorOf, and the conversions of extra/stl.h.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/stl.h>

#include <numeric>
#include <sstream>

#include "check.h"

struct Byte {
  uint8_t bits;
};
template <>
struct tvm::ffi::dtype_trait<Byte> : tvm::ffi::dtype_trait<uint8_t> {};

using namespace tvm::ffi;

namespace {

using Ints = std::vector<int64_t>;
constexpr DLDataType kFloat32{kDLFloat, 32, 1};
constexpr DLDevice kCPU{kDLCPU, 0};

Ints Items(ShapeView shape) { return {shape.begin(), shape.end()}; }

int live_buffers = 0;

// 64 floats that count from `first`.
struct Counting {
  static void AllocData(DLTensor* tensor, float first = 0) {
    auto* values = new float[64];
    std::iota(values, values + 64, first);
    tensor->data = values;
    ++live_buffers;
  }
  static void FreeData(DLTensor* tensor) {
    delete[] static_cast<float*>(tensor->data);
    --live_buffers;
  }
};

Tensor Make(ShapeView shape, DLDataType dtype = kFloat32, DLDevice device = kCPU) {
  return Tensor::FromNDAlloc(Counting(), shape, dtype, device);
}

Tensor ReadOnly(const Tensor& tensor) {
  DLManagedTensorVersioned* exported = tensor.ToDLPackVersioned();
  exported->flags |= DLPACK_FLAG_BITMASK_READ_ONLY;
  return Tensor::FromDLPackVersioned(exported);
}

template <typename Parameter>
void Pass(AnyView value) {
  Function::FromTyped([](Parameter) {}, "kernel")(value);
}

template <typename T>
T Echo(const T& value) {
  return Function::FromTyped([](T same) { return same; })(value).template cast<T>();
}

}  // namespace

TEST(a_shape_comes_from_any_list_of_extents) {
  Ints extents{2, 3, 4};
  for (const Shape& shape : {Shape{2, 3, 4}, Shape(extents), Shape(ShapeView(extents.data(), 3)),
                             Any(List<int>{2, 3, 4}).cast<Shape>()}) {
    EXPECT(Items(shape) == extents && shape.Product() == 24 && shape.back() == 4);
  }
  std::ostringstream text;
  text << Shape::StridesFromShape({2, 3, 4}) << Shape();
  EXPECT(text.str() == "[12, 4, 1][]");
  EXPECT_ERROR(IndexError, "indexing 3 on a Shape of size 3", Shape(extents).at(3));
}

TEST(a_tensor_and_its_view_describe_one_layout) {
  Tensor tensor = Tensor::FromNDAlloc(Counting(), {2, 3}, kFloat32, kCPU, 5.0F);
  auto verify = [](const auto& t) {
    EXPECT(t.ndim() == 2 && t.size(-1) == 3 && t.stride(0) == 3 && t.numel() == 6);
    EXPECT(t->shape[0] == 2 && t->dtype == kFloat32 && t.IsContiguous() && GetDataSize(t) == 24);
    EXPECT(*static_cast<float*>(t.data_ptr()) == 5);
    EXPECT_ERROR(IndexError, "Index -3 out of bounds for tensor with 2 dimensions", t.size(-3));
  };
  verify(tensor);
  const Array<Tensor> tensors{tensor};
  TensorView view = tensors[0];
  verify(view);
  static_assert(!std::is_constructible_v<TensorView, Tensor>);
  EXPECT(GetDataSize(3, {kDLInt, 4, 1}) == 2);
}

TEST(contiguity_ignores_unit_and_empty_extents) {
  Tensor tensor = Make({64});
  EXPECT(tensor.as_strided({2, 1, 3}, {3, 50, 1}).IsContiguous());
  EXPECT(tensor.as_strided({0, 3}, {9, 9}).IsContiguous() && Make({}).IsContiguous());
  EXPECT(!tensor.as_strided({2, 3}, {1, 2}).IsContiguous());
}

TEST(a_strided_tensor_keeps_its_source_alive_and_read_only) {
  Tensor view = ReadOnly(Make({8})).as_strided({2}, {3}, 1);
  EXPECT(live_buffers == 1 && view.IsReadOnly() && view.byte_offset() == 0);
  EXPECT(*static_cast<float*>(view.data_ptr()) == 1);
  EXPECT_ERROR(BufferError, "read-only", view.ToDLPack());
  view = Tensor();
  EXPECT(live_buffers == 0);
}

TEST(an_offset_into_a_handle_stays_an_offset) {
  Tensor tensor = Make({8}, kFloat32, {kDLOpenCL, 0});
  TensorView view = TensorView(tensor).as_strided({}, {}, 2);
  EXPECT(view.data_ptr() == tensor.data_ptr() && view.byte_offset() == 8);
}

TEST(impossible_layouts_and_null_tensors_are_refused) {
  EXPECT_ERROR(ValueError, "[2, -1] has a negative extent", Make({2, -1}));
  EXPECT_ERROR(ValueError, "but got 1", Make({4}).as_strided({2, 2}, {1}));
  EXPECT_ERROR(ValueError, "-1 elements", Make({4}).as_strided({2}, {1}, -1));
  EXPECT_ERROR(ValueError, "1 elements", Make({4}, {kDLInt, 4, 1}).as_strided({2}, {1}, 1));
  EXPECT_ERROR(TypeError, "got None", Any().cast<Tensor>().ndim());
  Tensor strided = Tensor::FromNDAllocStrided(Counting(), {2}, {3}, kFloat32, kCPU);
  DLManagedTensor* exported = strided.ToDLPack();
  EXPECT_ERROR(RuntimeError, "not contiguous", Tensor::FromDLPack(exported, 0, true));
  EXPECT(Tensor::FromDLPack(exported).stride(0) == 3);
  EXPECT(strided.unique());
}

TEST(tensor_of_indexes_by_strides_and_byte_offset) {
  Tensor tensor = Make({3, 4});
  DLTensor layout = *tensor.GetDLTensorPtr();
  layout.byte_offset = 8;
  EXPECT(*AnyView(&layout).cast<TensorOf<float>>().data() == 2);
  EXPECT(AnyView(&layout).cast<TensorOf<float, 2, Contiguous>>()(2, 1) == 11);
  layout.strides = nullptr;
  EXPECT(AnyView(&layout).cast<TensorOf<const float, 2>>()(2, 1) == 11);

  Tensor backwards = tensor.as_strided({3, 2}, {-4, 2}, 8);
  TensorOf<float, 2> writable = backwards;
  writable(2, 1) = -1;
  EXPECT(writable(1, 0) == 4 && TensorOf<const float, 2>(writable)(2, 1) == -1);
  EXPECT(TensorOf<float, 2>(tensor)(0, 2) == -1);
  Tensor scalar = tensor.as_strided({}, {}, 7);
  EXPECT(TensorOf<float, 0>(scalar)() == 7);
}

TEST(a_tensor_of_mismatch_names_the_fault) {
  Tensor doubles = ReadOnly(Make({4}, {kDLFloat, 64, 1}));
  EXPECT_ERROR(TypeError,
               "Expected `a contiguous 1-d float32 tensor` but got `a 1-d float64 tensor`",
               Pass<TensorOf<const float, 1, Contiguous>>(doubles));
  EXPECT_ERROR(TypeError, "`a writable float64 tensor` but got `a read-only 1-d float64 tensor`",
               Pass<TensorOf<double>>(doubles));
  EXPECT_ERROR(TypeError, "`a 2-d float64 tensor` but got `a 1-d float64 tensor`",
               Pass<TensorOf<const double, 2>>(doubles));
  EXPECT_ERROR(TypeError, "but got `a non-contiguous 1-d float32 tensor`",
               Pass<TensorOf<float, 1, Contiguous>>(Make({4}).as_strided({2}, {2})));
  EXPECT_ERROR(TypeError, "`a 0-d float32 tensor on cpu` but got `a 0-d float32 tensor on cuda:1`",
               Pass<TensorOf<float, 0, OnCPU>>(Make({}, kFloat32, {kDLCUDA, 1})));
  EXPECT_ERROR(TypeError, "`an int32 tensor on cuda` but got `None`",
               Pass<TensorOf<int32_t, kAnyRank, OnCUDA>>(nullptr));
  EXPECT_ERROR(TypeError, "Expected a writable float64 tensor", TensorOf<double>{doubles});
  Pass<TensorOf<const double, 1, OnCPU, Contiguous>>(doubles);
}

TEST(an_optional_tensor_of_takes_none_and_checks_the_rest) {
  Function first = Function::FromTyped(
      [](Optional<TensorOf<const float, 1>> x) { return x.has_value() ? x.value()(1) : -1; });
  Tensor vector = Make({4});
  EXPECT(first(vector).cast<float>() == 1 && first(nullptr).cast<float>() == -1);
  EXPECT(first(TensorOf<float>(vector)).cast<float>() == 1);
  EXPECT_ERROR(TypeError, "but got `a 2-d float32 tensor`", first(Make({2, 2})));
}

TEST(a_tensor_constraint_lists_only_what_is_declared) {
  EXPECT(TypeTraits<TensorOf<bool>>::TensorConstraint() == R"({"dtype":"bool","writable":true})");
  EXPECT(TypeTraits<TensorOf<const float, 1, OnCUDA, Contiguous>>::TensorConstraint() ==
         R"({"dtype":"float32","ndim":1,"writable":false,"contiguous":true,"device":"cuda"})");
  EXPECT(TypeTraits<TensorOf<float>>::TypeSchema() == R"({"type":"DLTensor*"})");
}

TEST(nested_standard_types_survive_a_call) {
  using Leaf = std::optional<std::variant<std::string, std::vector<bool>>>;
  using Nest = std::map<std::string, std::tuple<std::array<int, 2>, std::vector<Leaf>>>;
  Nest nest{{"key", {{1, 2}, {std::nullopt, std::string("text"), std::vector<bool>{true, false}}}}};
  EXPECT(Echo(nest) == nest);
  std::unordered_map<int, double> halves{{1, 0.5}};
  const Leaf flags(std::vector<bool>{true});
  EXPECT(Echo(halves) == halves && Echo(flags) == flags);
  EXPECT(Any(1).cast<std::variant<double, int>>().index() == 1);
}

TEST(a_standard_container_passed_to_a_call_is_freed) {
  std::vector<Tensor> tensors{Make({2}), Make({3})};
  Function last_size =
      Function::FromTyped([](const std::vector<TensorView>& views) { return views[1].size(0); });
  EXPECT(last_size(tensors).cast<int>() == 3 && tensors[0].unique());
}

TEST(an_element_type_may_be_declared_under_the_later_name_of_dtype_trait) {
  EXPECT(TypeTraits<TensorOf<const Byte>>::TensorConstraint() ==
         R"({"dtype":"uint8","writable":false})");
}

TEST(a_standard_function_crosses_as_a_function) {
  using Unary = std::function<int(int)>;
  EXPECT(Echo(Unary([](int x) { return x + 1; }))(1) == 2 && !Echo(Unary()));
  EXPECT(TypeTraits<Unary>::TypeSchema() ==
         R"({"type":"std::function","args":[{"type":"int"},[{"type":"int"}]]})");
}

TEST(a_standard_type_that_does_not_fit_says_where) {
  Any items = Array<Any>{1, "two"};
  EXPECT_ERROR(TypeError, "Array[index 1: ", items.cast<std::vector<int>>());
  EXPECT_ERROR(TypeError, "Array[index 1: ", items.cast<std::tuple<int, int>>());
  EXPECT_ERROR(TypeError, "`Array[size=2]` to `std::array<int, 3>`",
               items.cast<std::array<int, 3>>());
  EXPECT(TypeTraits<std::array<int, 3>>::TypeSchema() ==
         R"({"type":"std::array","args":[{"type":"int"},3]})");
}
