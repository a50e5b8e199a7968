"""`cudaguard run`: runs any command with the guard enabled, and explains a failure afterwards."""
