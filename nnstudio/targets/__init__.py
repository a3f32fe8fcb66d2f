"""Accelerator families: operator rules, mapper, cost model and numerics. Their numbers are TOML files."""
