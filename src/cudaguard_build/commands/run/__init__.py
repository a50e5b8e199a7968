"""`cudaguard run`: any command, with the guard armed below it and a failure explained afterwards."""
