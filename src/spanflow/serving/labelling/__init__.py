"""The server of `spanflow label`: which post comes next, the refits beside it, and the page's routes."""
