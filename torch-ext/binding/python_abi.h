// The few functions of CPython's stable ABI that the shortcuts call.
//
// Declared here and weak, one build serves every Python, free-threaded too, and still loads in a
// process that has none.
#pragma once

#include <c10/util/python_stub.h>
#include <sys/types.h>

extern "C" {

struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject* self, PyObject* const* arguments, ssize_t count);
  int flags;
  const char* doc;
};

constexpr int kFastCall = 0x80;  // METH_FASTCALL

[[gnu::weak]] void Py_DecRef(PyObject* object);
[[gnu::weak]] PyObject* PyBool_FromLong(long value);
[[gnu::weak]] PyObject* PyCFunction_NewEx(PyMethodDef* method, PyObject* self, PyObject* module);
[[gnu::weak]] void PyEval_RestoreThread(void* thread);
[[gnu::weak]] void* PyEval_SaveThread();
[[gnu::weak]] long long PyLong_AsLongLongAndOverflow(PyObject* number, int* overflow);
[[gnu::weak]] PyObject* PyObject_Type(PyObject* object);
}
