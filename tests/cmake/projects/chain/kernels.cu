// Prints the CUDA that it runs on, and returns 42 if the majors differ. Needs no GPU.
#include <cublas_v2.h>
#include <cuda.h>
#include <stdio.h>

extern "C" int kernels() {
  int runtime = 0, blas = 0;
  cudaRuntimeGetVersion(&runtime);
  cublasGetProperty(MAJOR_VERSION, &blas);
  printf("cudart %d\n", runtime);
#ifdef CALL_DRIVER
  if (runtime < 0) cuMemCreate(nullptr, 0, nullptr, 0);
#endif
  const int own = __CUDACC_VER_MAJOR__;
  return runtime / 1000 == own && CUDART_VERSION / 1000 == own && blas == own ? 0 : 42;
}
