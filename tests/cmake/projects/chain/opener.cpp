// Opens the backend at run time, as ggml does under GGML_BACKEND_DL.
#include <dlfcn.h>
#include <stdio.h>

int engine() {
  if (void* backend = dlopen("libkernels.so", RTLD_NOW)) return ((int (*)())dlsym(backend, "kernels"))();
  puts(dlerror());
  return 1;
}
