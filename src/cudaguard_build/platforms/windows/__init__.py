"""The DLL loader of Windows."""
