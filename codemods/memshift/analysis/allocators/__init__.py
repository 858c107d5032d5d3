"""Where the blocks of the malloc family go, and who may free them."""
