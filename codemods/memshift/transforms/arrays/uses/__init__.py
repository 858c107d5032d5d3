"""What each kind of use means for a struct that is split. One module a kind."""
