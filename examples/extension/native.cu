#include <Python.h>
#include <cuda_runtime.h>

__global__ void scale_and_add(float a, float x, float* y) { *y += a * x; }

static PyObject* saxpy(PyObject*, PyObject* arguments) {
  float a, x, y, *on_gpu = nullptr;
  if (!PyArg_ParseTuple(arguments, "fff", &a, &x, &y)) return nullptr;
  cudaError_t status = cudaMalloc(&on_gpu, sizeof y);
  if (!status) status = cudaMemcpy(on_gpu, &y, sizeof y, cudaMemcpyHostToDevice);
  if (!status) {
    scale_and_add<<<1, 1>>>(a, x, on_gpu);
    status = cudaGetLastError();
  }
  if (!status) status = cudaMemcpy(&y, on_gpu, sizeof y, cudaMemcpyDeviceToHost);
  cudaFree(on_gpu);
  return status ? PyErr_Format(PyExc_RuntimeError, "%s", cudaGetErrorString(status)) : PyFloat_FromDouble(y);
}

static PyObject* runtime_version(PyObject*, PyObject*) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return PyLong_FromLong(version);
}

static PyMethodDef methods[] = {
    {"saxpy", saxpy, METH_VARARGS, "a * x + y, worked out on the GPU."},
    {"runtime_version", runtime_version, METH_NOARGS, "The version of the cudart that was loaded."},
    {},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__native() { return PyModule_Create(&definition); }
