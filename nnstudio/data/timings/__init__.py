"""Times that were measured elsewhere, as their files hold them."""
