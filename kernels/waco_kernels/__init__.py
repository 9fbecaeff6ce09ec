"""The compiler: an expression and a schedule give C, a schedule and a matrix give its arrays. Internal."""
