"""What a program does with one struct that ends in an array."""
