"""What compiled code is made of: vectors, records, exact arithmetic and the compiler."""
