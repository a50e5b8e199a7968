int engine();

int main() { return engine(); }
