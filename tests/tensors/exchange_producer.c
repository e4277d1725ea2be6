/* A DLPack exchange table that leaves every decision to a Python class, as a framework's would to
 * its own runtime. `exchange_table(cls)` returns the capsule to publish. */
#include <Python.h>
#include <dlpack/dlpack.h>

static PyObject* framework;

static int Take(PyObject* capsule, DLManagedTensorVersioned** out) {
  if (!capsule) return -1;
  *out = PyCapsule_GetPointer(capsule, "dltensor_versioned");
  if (*out) PyCapsule_SetName(capsule, "used_dltensor_versioned");
  Py_DECREF(capsule);
  return *out ? 0 : -1;
}

static int Allocate(DLTensor* like, DLManagedTensorVersioned** out, void* context,
                    void (*fail)(void*, const char*, const char*)) {
  const PyGILState_STATE gil = PyGILState_Ensure();
  const int status = Take(PyObject_CallMethod(framework, "allocate", "L(ii)", like->shape[0],
                                              like->device.device_type, like->device.device_id),
                          out);
  PyErr_Clear();
  PyGILState_Release(gil);
  if (status != 0) fail(context, "MemoryError", "the producer's pool is empty");
  return status;
}

static int Export(void* object, DLManagedTensorVersioned** out) {
  return Take(PyObject_CallMethod(object, "export", NULL), out);
}

static int Import(DLManagedTensorVersioned* owned, void** object) {
  PyObject* capsule = PyCapsule_New(owned, "dltensor_versioned", NULL);
  *object = PyObject_CallMethod(framework, "adopt", "N", capsule);
  return *object ? 0 : -1;
}

static int View(void* object, DLTensor* view) {
  PyObject* capsule = PyObject_GetAttrString(object, "view");
  if (!capsule) return -1;
  *view =
      ((DLManagedTensorVersioned*)PyCapsule_GetPointer(capsule, "dltensor_versioned"))->dl_tensor;
  Py_DECREF(capsule);
  return 0;
}

static int CurrentStream(DLDeviceType type, int32_t id, void** stream) {
  PyObject* number = PyObject_CallMethod(framework, "current_stream", "((ii))", type, id);
  if (!number) return -1;
  *stream = PyLong_AsVoidPtr(number);
  Py_DECREF(number);
  return 0;
}

PyObject* exchange_table(PyObject* cls, int with_view) {
  static const DLPackExchangeAPI tables[] = {
      {{{1, 3}, NULL}, Allocate, Export, Import, NULL, CurrentStream},
      {{{1, 3}, NULL}, Allocate, Export, Import, View, CurrentStream},
  };
  Py_INCREF(cls);
  framework = cls;
  return PyCapsule_New((void*)&tables[with_view], "dlpack_exchange_api", NULL);
}
