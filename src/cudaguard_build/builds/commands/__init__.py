"""A build that is known by its shell commands: from Ninja's files, a dry run of make, or a running nvcc."""
