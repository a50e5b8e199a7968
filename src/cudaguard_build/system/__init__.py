"""What is installed on this machine: toolkits, the driver, GPUs, and who owns a file."""
