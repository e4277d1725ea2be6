// What a kernel's declaration says about its tensors, in the form in which a call is checked.
//
// The plan is plain data and no template, so all kernels of a library share this code. A binding
// builds the same plan from the metadata, to learn the outputs' shapes before it allocates them.
#ifndef TVM_FFI_DETAILS_KERNEL_PLAN_H_
#define TVM_FFI_DETAILS_KERNEL_PLAN_H_

#include <tvm/ffi/container/tensor_of.h>
#include <tvm/ffi/details/shape_formula.h>

#include <string>
#include <vector>

namespace tvm::ffi::details {

class TVM_FFI_LOCAL KernelPlan {
 public:
  // Tensors are examined in this order, so that an extent is learnt from an input.
  enum Role : uint8_t { kInput, kOptionalInput, kOutput, kInteger, kOther };

  struct Slot {
    Role role;
    bool has_shape;
    bool follows_type;  // its dtype differs between the instantiations
    int32_t position;
    Formulas::Shape shape;
    std::vector<DLDataType> dtypes;  // for each instantiation; empty if it may have any
    std::string name;
  };

  // What the arguments of one call have settled. It points into them.
  struct Bound {
    int64_t extents[Formulas::kMostNames];
    uint32_t known;     // a bit for each name
    int32_t rest_rank;  // of `...`, or -1
    const int64_t* rest;
    const DLTensor* first;  // or null
    size_t variant;         // the instantiation to call
  };

  explicit KernelPlan(std::string_view kernel) : name_(kernel) {}

  // Adds the next parameter. `shape` may be null, and `rank` kAnyRank.
  TVM_FFI_COLD_CODE void Add(const char* name, Role role, const char* shape, int32_t rank,
                             const DLDataType* dtypes, size_t variants) {
    Slot slot{role, shape != nullptr, false, count_++, {}, {}, name};
    if (role >= kInteger) return others_.push_back(std::move(slot));
    if (dtypes[0].bits != 0) slot.dtypes.assign(dtypes, dtypes + variants);
    for (size_t i = 1; i < variants; ++i) slot.follows_type |= !Same(dtypes[i], dtypes[0]);
    if (shape != nullptr) slot.shape = formulas_.Parse(shape, Place(slot));
    if (shape == nullptr && role == kOutput) Fail("ValueError", slot, {" needs a shape()"});
    if (shape != nullptr && rank != kAnyRank && (slot.shape.has_rest || rank != Rank(slot))) {
      Fail("ValueError", slot,
           {" has the shape ", ShapeText(slot), ", but its TensorOf has the rank ",
            std::to_string(rank)});
    }
    auto place = tensors_.begin();
    while (place != tensors_.end() && place->role <= role) ++place;
    tensors_.insert(place, std::move(slot));
  }

  // Throws ValueError if the declaration cannot work.
  TVM_FFI_COLD_CODE void Finish(size_t variants) {
    uint32_t certain = 0;  // the names that every call settles
    for (const Slot& slot : others_) {
      for (size_t name = 0; name < formulas_.names.size(); ++name) {
        if (formulas_.names[name] != slot.name) continue;
        if (slot.role != kInteger) Fail("ValueError", slot, {" is in a shape, but is no integer"});
        integers_.push_back({&slot, name});
        certain |= uint32_t{1} << name;
      }
    }
    bool has_rest = false;
    for (const Slot& slot : tensors_) {
      if (slot.role == kInput) certain |= PlainNames(slot);
      has_rest |= slot.role == kInput && slot.shape.has_rest;
      if (key_ == nullptr && variants > 1 && TellsTypesApart(slot)) key_ = &slot;
    }
    for (const Slot& slot : tensors_) {
      const uint32_t settled = certain | (slot.role == kOutput ? 0 : PlainNames(slot));
      for (const Formulas::Dim& dim : slot.shape.dims) {
        has_formulas_ |= dim.node.kind != Formulas::kName;
        if ((dim.uses & ~settled) == 0) continue;
        Fail("ValueError", slot,
             {" has `", formulas_.names[__builtin_ctz(dim.uses & ~settled)],
              "` in its shape, which must be an integer parameter, or stand alone in the shape of "
              "a required input"});
      }
      if (slot.role != kOutput) continue;
      if (slot.shape.has_rest && !has_rest) {
        Fail("ValueError", slot, {" has `...` in its shape, but no required input has"});
      }
      if (slot.dtypes.empty() && tensors_[0].role != kInput) {
        Fail("ValueError", slot, {" has no dtype, and no required input to take one from"});
      }
    }
    if (variants > 1 && key_ == nullptr) {
      throw ErrorOfKind("ValueError", {name_, "(): no tensor's dtype tells its dtypes<> apart"});
    }
  }

  // Throws unless the tensors agree with the declaration and with each other. What one tensor's own
  // type demands is left to its TensorOf. With `allocates`, an output may be None.
  void Bind(const TVMFFIAny* args, bool allocates, Bound* bound) const {
    uint32_t known = 0;
    bound->rest_rank = -1;
    bound->variant = Variant(args);
    for (const Integer& integer : integers_) {
      bound->extents[integer.name] = IntegerOf(*integer.slot, args);
      known |= uint32_t{1} << integer.name;
    }
    const DLTensor* first = nullptr;
    for (const Slot& slot : tensors_) {
      const DLTensor* tensor = AsDLTensor(args + slot.position);
      if (TVM_FFI_PREDICT_FALSE(tensor == nullptr)) {
        CheckAbsent(slot, args, allocates);
        continue;
      }
      if (first == nullptr) {
        first = tensor;
      } else if (TVM_FFI_PREDICT_FALSE(!Same(tensor->device, first->device))) {
        CheckDevice(slot, args, *first);
      }
      if (slot.follows_type
              ? !Same(tensor->dtype, slot.dtypes[bound->variant])
              : slot.role == kOutput && slot.dtypes.empty() && !Same(tensor->dtype, first->dtype)) {
        RefuseDType(slot, args, bound->variant);
      }
      if (!slot.has_shape) continue;
      const int32_t leading = tensor->ndim - Rank(slot);
      if (slot.shape.has_rest || leading != 0) BindRest(slot, args, leading, bound);
      const int64_t* extent = tensor->shape + leading;
      for (const Formulas::Dim& dim : slot.shape.dims) {
        if (TVM_FFI_PREDICT_TRUE(dim.node.kind == Formulas::kName)) {
          int64_t& value = bound->extents[dim.node.value];
          if ((known & dim.uses) == 0) value = *extent;
          if (TVM_FFI_PREDICT_FALSE(value != *extent)) RefuseExtent(slot, dim, args, *bound);
          known |= dim.uses;
        }
        ++extent;
      }
    }
    bound->known = known;
    bound->first = first;
    if (has_formulas_) CheckFormulas(args, *bound);
  }

  // The description of an output, but for its data. `shape` needs room for OutputRank extents.
  static int32_t OutputRank(const Slot& slot, const Bound& bound) {
    return Rank(slot) + (slot.shape.has_rest ? bound.rest_rank : 0);
  }
  DLTensor Output(const Slot& slot, const TVMFFIAny* args, const Bound& bound,
                  int64_t* shape) const {
    int64_t* next = slot.shape.has_rest ? std::copy_n(bound.rest, bound.rest_rank, shape) : shape;
    for (const Formulas::Dim& dim : slot.shape.dims) *next++ = Extent(slot, dim, args, bound);
    const DLDevice device =
        bound.first != nullptr ? Home(bound.first->device) : DLDevice{kDLCPU, 0};
    const DLDataType dtype = slot.dtypes.empty() ? bound.first->dtype : slot.dtypes[bound.variant];
    return {nullptr, device, OutputRank(slot, bound), dtype, shape, nullptr, 0};
  }

  // The instantiation that the arguments choose. Throws if there is none.
  TVM_FFI_INLINE size_t Variant(const TVMFFIAny* args) const {
    if (key_ == nullptr) return 0;
    const DLTensor* tensor = AsDLTensor(args + key_->position);
    if (tensor == nullptr) return 0;
    for (size_t variant = 0; variant < key_->dtypes.size(); ++variant) {
      if (Same(key_->dtypes[variant], tensor->dtype)) return variant;
    }
    RefuseKey(tensor->dtype);
  }

  template <typename T>
  TVM_FFI_INLINE static bool Same(const T& a, const T& b) {
    return std::memcmp(&a, &b, sizeof(T)) == 0;
  }

  // Whether every extent is a plain name, and none of them is an integer parameter.
  bool HasOnlyNames() const { return !has_formulas_ && integers_.empty(); }
  int32_t count() const { return count_; }
  // The inputs and then the outputs, each in the order of the parameters.
  const std::vector<Slot>& tensors() const { return tensors_; }

  // The "kernel" of the metadata: an entry for each parameter.
  TVM_FFI_COLD_CODE std::string ToJSON() const {
    std::vector<std::string> entries(count_, "null");
    for (const Slot& slot : tensors_) {
      std::string dtypes, dims;
      for (const DLDataType dtype : slot.dtypes) Append(&dtypes, ",", QuoteJSON(Text(dtype)));
      for (const Formulas::Dim& dim : slot.shape.dims) {
        Append(&dims, ",", formulas_.ToJSON(dim.node));
      }
      std::string& entry = entries[slot.position] = JoinText({R"({"dtypes":[)", dtypes, "]"});
      if (slot.has_shape) {
        entry += JoinText({R"(,"shape":")", Dims(slot, " "), R"(","dims":[)", dims, "]"});
      }
      if (slot.role != kInput)
        entry += slot.role == kOutput ? R"(,"output":true)" : R"(,"optional":true)";
      entry += '}';
    }
    std::string json;
    for (const std::string& entry : entries) Append(&json, ",", entry);
    return JoinText({"[", json, "]"});
  }

 private:
  struct Integer {
    const Slot* slot;
    size_t name;
  };

  static int32_t Rank(const Slot& slot) { return static_cast<int32_t>(slot.shape.dims.size()); }

  // Pinned memory is the CPU's, and managed memory its device's.
  static DLDevice Home(DLDevice device) {
    if (device.device_type == kDLCUDAManaged) return {kDLCUDA, device.device_id};
    return IsHostMemory(device.device_type) ? DLDevice{kDLCPU, 0} : device;
  }

  static uint32_t PlainNames(const Slot& slot) {
    uint32_t names = 0;
    for (const Formulas::Dim& dim : slot.shape.dims) {
      if (dim.node.kind == Formulas::kName) names |= dim.uses;
    }
    return names;
  }

  static bool TellsTypesApart(const Slot& slot) {
    for (size_t i = 0; i < slot.dtypes.size(); ++i) {
      for (size_t k = 0; k < i; ++k) {
        if (Same(slot.dtypes[i], slot.dtypes[k])) return false;
      }
    }
    return slot.follows_type;
  }

  int64_t IntegerOf(const Slot& slot, const TVMFFIAny* args) const {
    const TVMFFIAny* value = args + slot.position;
    if (TVM_FFI_PREDICT_TRUE(value->type_index == kTVMFFIInt)) return value->v_int64;
    if (const auto number = TypeTraits<int64_t>::TryCastFromAnyView(value)) return *number;
    Fail("TypeError", slot, {" must be int, got ", TypeTraitsBase::GetMismatchTypeInfo(value)});
  }

  TVM_FFI_INLINE void BindRest(const Slot& slot, const TVMFFIAny* args, int32_t leading,
                               Bound* bound) const {
    const int64_t* shape = AsDLTensor(args + slot.position)->shape;
    if (leading < 0 || !slot.shape.has_rest) RefuseRank(slot, leading);
    if (bound->rest_rank < 0) {
      bound->rest_rank = leading;
      bound->rest = shape;
    }
    bool agrees = leading == bound->rest_rank;
    for (int32_t axis = 0; agrees && axis < leading; ++axis)
      agrees = shape[axis] == bound->rest[axis];
    if (!agrees) RefuseRest(slot, args, leading, *bound);
  }

  int64_t Extent(const Slot& slot, const Formulas::Dim& dim, const TVMFFIAny* args,
                 const Bound& bound) const {
    int64_t extent = 0;
    const bool is_whole = formulas_.Evaluate(dim.node, bound.extents, &extent);
    if (TVM_FFI_PREDICT_TRUE(is_whole && extent >= 0)) return extent;
    Fail("ValueError", slot,
         {" has ", dim.text, " in its shape, which is ",
          is_whole ? "negative" : "no whole number of 64 bits", ": ",
          Sources(dim.uses, args, bound)});
  }

  TVM_FFI_NO_INLINE void CheckFormulas(const TVMFFIAny* args, const Bound& bound) const {
    for (const Slot& slot : tensors_) {
      const DLTensor* tensor = AsDLTensor(args + slot.position);
      if (tensor == nullptr) continue;
      const int64_t* extent = tensor->shape + tensor->ndim - Rank(slot);
      for (const Formulas::Dim& dim : slot.shape.dims) {
        if (Extent(slot, dim, args, bound) != *extent++) RefuseExtent(slot, dim, args, bound);
      }
    }
  }

  TVM_FFI_NO_INLINE void CheckAbsent(const Slot& slot, const TVMFFIAny* args,
                                     bool allocates) const {
    const TVMFFIAny* value = args + slot.position;
    const bool may_lack = slot.role == kOptionalInput || (slot.role == kOutput && allocates);
    if (may_lack && value->type_index == kTVMFFINone) return;
    Fail("TypeError", slot,
         {" must be a tensor, got ", TypeTraitsBase::GetMismatchTypeInfo(value)});
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void CheckDevice(const Slot& slot, const TVMFFIAny* args,
                                                       const DLTensor& first) const {
    const DLDevice device = AsDLTensor(args + slot.position)->device;
    if (Same(Home(device), Home(first.device))) return;
    const Slot* other = tensors_.data();
    while (AsDLTensor(args + other->position) == nullptr) ++other;
    Fail("ValueError", slot,
         {" is on ", DeviceText(device), ", but argument '", other->name, "' is on ",
          DeviceText(first.device)});
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void RefuseKey(DLDataType got) const {
    std::string allowed;
    for (const DLDataType& dtype : key_->dtypes) {
      Append(&allowed, &dtype == &key_->dtypes.back() ? " or " : ", ", Text(dtype));
    }
    Fail("TypeError", *key_, {" must be ", allowed, ", got ", Text(got)});
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void RefuseDType(const Slot& slot,
                                                                    const TVMFFIAny* args,
                                                                    size_t variant) const {
    const Slot& source = slot.follows_type ? *key_ : tensors_[0];
    const DLTensor* given = AsDLTensor(args + source.position);
    const DLDataType theirs = given != nullptr ? given->dtype : source.dtypes[variant];
    Fail("TypeError", slot,
         {" must be ", Text(slot.follows_type ? slot.dtypes[variant] : theirs), ", as argument '",
          source.name, "' is ", Text(theirs), ", but is ",
          Text(AsDLTensor(args + slot.position)->dtype)});
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void RefuseRank(const Slot& slot,
                                                                   int32_t leading) const {
    Fail("TypeError", slot,
         {" must have the shape ", ShapeText(slot), ", got a ",
          std::to_string(Rank(slot) + leading), "-d tensor"});
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void RefuseRest(const Slot& slot,
                                                                   const TVMFFIAny* args,
                                                                   int32_t leading,
                                                                   const Bound& bound) const {
    const Slot* source = tensors_.data();
    while (!source->shape.has_rest || AsDLTensor(args + source->position) == nullptr) ++source;
    Fail("ValueError", slot,
         {" has the leading dimensions ", Text(AsDLTensor(args + slot.position)->shape, leading),
          ", but they are ", Text(bound.rest, bound.rest_rank), " in argument '", source->name,
          "'"});
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void RefuseExtent(const Slot& slot,
                                                                     const Formulas::Dim& dim,
                                                                     const TVMFFIAny* args,
                                                                     const Bound& bound) const {
    const DLTensor* tensor = AsDLTensor(args + slot.position);
    const int64_t axis = tensor->ndim - Rank(slot) + (&dim - slot.shape.dims.data());
    std::string reason = Sources(dim.uses, args, bound);
    if (dim.node.kind != Formulas::kName) {
      reason = JoinText({"its shape ", ShapeText(slot), " needs ",
                         std::to_string(Extent(slot, dim, args, bound)), reason.empty() ? "" : ": ",
                         reason});
    }
    Fail("ValueError", slot,
         {" has ", std::to_string(tensor->shape[axis]),
          tensor->shape[axis] == 1 ? " element" : " elements",
          tensor->ndim == 1 ? "" : " on axis " + std::to_string(axis), ", but ", reason});
  }

  // As in "d is 768 in argument 'x'".
  TVM_FFI_COLD_CODE std::string Sources(uint32_t names, const TVMFFIAny* args,
                                        const Bound& bound) const {
    std::string text;
    for (const Integer& integer : integers_) {
      if ((names >> integer.name & 1) == 0) continue;
      names &= ~(uint32_t{1} << integer.name);
      Append(&text, " and ",
             JoinText({"argument '", integer.slot->name, "' is ",
                       std::to_string(bound.extents[integer.name])}));
    }
    for (const Slot& slot : tensors_) {
      if (AsDLTensor(args + slot.position) == nullptr) continue;
      for (uint32_t here = names & PlainNames(slot); here != 0; here &= here - 1) {
        const int name = __builtin_ctz(here);
        Append(&text, " and ",
               JoinText({formulas_.names[name], " is ", std::to_string(bound.extents[name]),
                         " in argument '", slot.name, "'"}));
      }
      names &= ~PlainNames(slot);
    }
    return text;
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static void Append(std::string* list, const char* separator,
                                                         std::string_view item) {
    list->append(list->empty() ? "" : separator).append(item);
  }
  TVM_FFI_COLD_CODE static std::string Text(DLDataType dtype) { return DLDataTypeToString(dtype); }
  TVM_FFI_COLD_CODE static std::string Text(const int64_t* extents, int32_t rank) {
    std::string text;
    for (int32_t axis = 0; axis < rank; ++axis) Append(&text, ", ", std::to_string(extents[axis]));
    return JoinText({"[", text, "]"});
  }
  TVM_FFI_COLD_CODE static std::string Dims(const Slot& slot, const char* separator) {
    std::string text = slot.shape.has_rest ? "..." : "";
    for (const Formulas::Dim& dim : slot.shape.dims) Append(&text, separator, dim.text);
    return text;
  }
  static std::string ShapeText(const Slot& slot) { return JoinText({"[", Dims(slot, ", "), "]"}); }
  std::string Place(const Slot& slot) const {
    return JoinText({name_, "(): argument '", slot.name, "'"});
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Fail(
      const char* kind, const Slot& slot, std::initializer_list<std::string_view> words) const {
    throw ErrorOfKind(kind, {Place(slot), JoinText(words)});
  }

  std::vector<Slot> tensors_, others_;
  std::vector<Integer> integers_;
  const Slot* key_ = nullptr;  // the tensor whose dtype chooses the instantiation
  bool has_formulas_ = false;
  int32_t count_ = 0;
  Formulas formulas_;
  std::string name_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_KERNEL_PLAN_H_
