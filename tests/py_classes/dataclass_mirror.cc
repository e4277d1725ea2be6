// Reads and writes objects through the header that test_dataclass_abi.py generates.
#include <tvm/ffi/function.h>

#if __has_include("mirror.h")
#include "mirror.h"

namespace {

using namespace tvm::ffi;

Array<Any> ReadAll(const abi_test::AllObj* all) {
  return {all->flag,
          all->small,
          all->__ffi_escape_6e6577,
          all->real,
          all->text,
          all->data,
          all->type,
          all->device,
          all->others[0]->owners[0]->flag,
          all->maybe[0] == nullptr,
          all->pair.get<1>(),
          all->table.at("k")[0],
          all->either,
          all->call(1),
          all->kind->_str_index};
}

Array<Any> ReadChildren(const abi_test::TaxedObj* taxed, const abi_test::ParcelObj* parcel) {
  return {taxed->rate, taxed->tax, parcel->weight, parcel->label, parcel->from, parcel->urgent};
}

void Rename(abi_test::AllObj* all, String text) { all->text = std::move(text); }

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(read_all, ReadAll);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(read_children, ReadChildren);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(rename, Rename);
#endif
