extern "C" int kernels();

int engine() { return kernels(); }
