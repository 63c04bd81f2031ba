"""What setup.py needs to build the library and the tool with nothing but a C compiler."""
