// What registration asks of a parameter's or a result's type: its name, its schema, and whether a
// value fits it. A type has one constant record, however many functions use it.
#ifndef TVM_FFI_REFLECTION_DETAILS_TYPE_RECORD_H_
#define TVM_FFI_REFLECTION_DETAILS_TYPE_RECORD_H_

#include <tvm/ffi/reflection/details/member_shape.h>

#include <cstring>
#include <string>

namespace tvm::ffi::details {

struct TypeRecord {
  TextMaker name, schema, constraint;
  Fit (*fit)(const TypeRecord* type, const TVMFFIAny* value);
  Mismatch (*describe)(const TVMFFIAny* value);
  // A declared class has these, and of those above only `fit`.
  const char* key;
  ClassInfo** info;
  bool is_nullable;
};

// Agrees with Parameter, which also lets a raw pointer point into a stored string. A type that has
// no stored form of its own counts as exact.
template <typename T>
TVM_FFI_LOCAL Fit ParameterFit(const TypeRecord* /*type*/,
                               [[maybe_unused]] const TVMFFIAny* value) {
  if constexpr (is_holder_v<T>) {
    return Fit::kConverted;
  } else if constexpr (storage_enabled_v<T> && has_strict_check_v<T>) {
    if (TypeTraits<T>::CheckAnyStrict(value)) return Fit::kExact;
    if (!TypeTraits<T>::TryCastFromAnyView(value).has_value()) return Fit::kRefused;
    return IsBorrowedForm(value->type_index) ? Fit::kExact : Fit::kConverted;
  } else {
    const bool fits = (std::is_same_v<T, const char*> && IsStoredString(value->type_index)) ||
                      (std::is_same_v<T, TVMFFIByteArray*> && IsStoredBytes(value->type_index)) ||
                      TypeTraits<T>::TryCastFromAnyView(value).has_value();
    return fits ? Fit::kExact : Fit::kRefused;
  }
}

// class_traits.h specialises both for the forms of a declared class.
template <typename T, typename = void>
struct TVM_FFI_LOCAL ParameterRecord {
  static constexpr TypeRecord record{Type2Str<T>::v,
                                     TypeSchema<T>::v,
                                     TensorParameter<T>::constraint,
                                     ParameterFit<T>,
                                     DescribeMismatch<T>,
                                     {},
                                     {},
                                     {}};
};
template <typename T, typename = void>
struct TVM_FFI_LOCAL ResultRecord {
  static constexpr TypeRecord record{Type2Str<T>::v, TypeSchema<T>::v, {}, {}, {}, {}, {}, {}};
};

template <typename R, typename... A>
struct TVM_FFI_LOCAL TypeRecords {
  static constexpr const TypeRecord* list[] = {&ResultRecord<R>::record,
                                               &ParameterRecord<A>::record...};
};

TVM_FFI_COLD_FUNC Mismatch DescribeMismatchOf(const TypeRecord* type, const TVMFFIAny* value) {
  if (type->key == nullptr) return type->describe(value);
  return {type->key, TypeIndexToTypeKey(value->type_index)};
}

TVM_FFI_COLD_FUNC std::string AnswerFor(const TypeRecord* type, const TypeQuestion& question) {
  switch (question.topic) {
    case TypeQuestion::kName:
      return type->key != nullptr ? JoinText({type->key}) : type->name();
    case TypeQuestion::kSchema:
      if (type->key == nullptr) return type->schema();
      if (!type->is_nullable) return MakeSchema(type->key);
      return JoinText({R"({"type":"Optional","args":[)", MakeSchema(type->key), "]}"});
    case TypeQuestion::kConstraint:
      return type->constraint != nullptr ? type->constraint() : std::string();
    default:
      return JoinText({ArgumentError({question.callee, nullptr}, question.index,
                                     DescribeMismatchOf(type, question.value))
                           .what()});
  }
}

struct TVM_FFI_LOCAL OwnTypeReader {
  static Fit Test(const TypeRecord* type, const TVMFFIAny* value) {
    try {
      return type->fit(type, value);
    } catch (const Error&) {
      return Fit::kRefused;  // Text that is not a dtype or a device.
    } catch (const std::exception&) {
      return Fit::kExact;  // The call will fail in the same way, and can say so.
    }
  }

  TVM_FFI_COLD_CODE static char* Ask(const TypeRecord* type, const TypeQuestion* question) {
    try {
      return strdup(AnswerFor(type, *question).c_str());
    } catch (const Error& error) {
      return strdup(error.what());  // Describing a container converts its items, as Test did.
    } catch (const std::exception&) {
      return nullptr;
    }
  }

  static constexpr TypeReader reader{Test, Ask};
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_TYPE_RECORD_H_
