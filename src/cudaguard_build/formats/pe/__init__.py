"""Reads one program, DLL or import library of Windows."""
