// Extents of a tensor. ShapeView borrows them; Shape is an immutable object with the extents right
// after it, in one allocation.
#ifndef TVM_FFI_CONTAINER_SHAPE_H_
#define TVM_FFI_CONTAINER_SHAPE_H_

#include <tvm/ffi/container/array.h>

#include <ostream>

namespace tvm::ffi {
namespace details {

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowBadShapeIndex(size_t index, size_t size) {
  TVM_FFI_THROW(IndexError) << "indexing " << static_cast<int64_t>(index) << " on a Shape of size "
                            << size;
}

// The reading interface of a Self that has data() and size().
template <typename Self>
class ShapeAccess {
 public:
  using index_type = int64_t;

  const int64_t* begin() const { return static_cast<const Self*>(this)->data(); }
  const int64_t* end() const { return begin() + Count(); }
  bool empty() const { return Count() == 0; }
  int64_t operator[](size_t index) const { return begin()[index]; }
  int64_t at(size_t index) const {
    if (index >= Count()) ThrowBadShapeIndex(index, Count());
    return begin()[index];
  }
  int64_t front() const { return at(0); }
  int64_t back() const { return at(Count() - 1); }
  int64_t Product() const {
    int64_t product = 1;
    for (int64_t extent : *this) product *= extent;
    return product;
  }

 private:
  size_t Count() const { return static_cast<const Self*>(this)->size(); }
};

}  // namespace details

class ShapeView : public details::ShapeAccess<ShapeView> {
 public:
  ShapeView() = default;
  ShapeView(const int64_t* data, size_t size) : cell_{data, size} {}
  // For an argument only: the list dies with the statement.
  ShapeView(const std::initializer_list<int64_t>& extents)
      : ShapeView(extents.begin(), extents.size()) {}

  const int64_t* data() const { return cell_.data; }
  size_t size() const { return cell_.size; }

 private:
  TVMFFIShapeCell cell_{nullptr, 0};
};

namespace details {

inline void FillRowMajorStrides(ShapeView shape, int64_t* strides) {
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0; stride *= shape[i]) strides[i] = stride;
}

}  // namespace details

class ShapeObj : public Object, public TVMFFIShapeCell {
 public:
  using index_type = int64_t;

  int64_t Product() const { return ShapeView(data, size).Product(); }

  static constexpr int32_t _type_index = kTVMFFIShape;
  static constexpr bool _type_final = true;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIShape, ShapeObj, Object);
};

class Shape : public ObjectRef, public details::ShapeAccess<Shape> {
 public:
  Shape() : Shape(ShapeView()) {}
  template <typename It, typename = details::IfYields<It, int64_t>>
  Shape(It first, It last) : ObjectRef(UnsafeInit{}) {
    std::copy(first, last, Allocate(static_cast<size_t>(std::distance(first, last))));
  }
  Shape(ShapeView extents) : Shape(extents.begin(), extents.end()) {}
  Shape(std::initializer_list<int64_t> extents) : Shape(extents.begin(), extents.end()) {}
  Shape(const std::vector<int64_t>& extents) : Shape(extents.begin(), extents.end()) {}
  Shape(const Array<int64_t>& extents) : Shape(extents.begin(), extents.end()) {}

  // The strides, in elements, of a compact row-major tensor.
  static Shape StridesFromShape(ShapeView shape) {
    Shape strides(UnsafeInit{});
    details::FillRowMajorStrides(shape, strides.Allocate(shape.size()));
    return strides;
  }

  const int64_t* data() const { return get()->data; }
  size_t size() const { return get()->size; }
  operator ShapeView() const { return {data(), size()}; }

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(Shape, ObjectRef, ShapeObj);

 private:
  int64_t* Allocate(size_t count) {
    ObjectPtr<ShapeObj> shape = make_inplace_array_object<ShapeObj, int64_t>(count);
    auto* extents = reinterpret_cast<int64_t*>(shape.get() + 1);
    shape->data = extents;
    shape->size = count;
    data_ = std::move(shape);
    return extents;
  }
};

inline std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (size_t i = 0; i < shape.size(); ++i) out << (i == 0 ? "" : ", ") << shape[i];
  return out << ']';
}

template <>
inline constexpr bool use_default_type_traits_v<Shape> = false;

template <>
struct TypeTraits<Shape> : ObjectRefWithFallbackTraitsBase<Shape, Array<int64_t>> {
  static constexpr int32_t field_static_type_index = kTVMFFIShape;
  static Shape ConvertFallbackValue(const Array<int64_t>& extents) { return extents; }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_SHAPE_H_
