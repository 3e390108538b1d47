"""What the tests of other engines share: the engines themselves, and the tables that they join."""
