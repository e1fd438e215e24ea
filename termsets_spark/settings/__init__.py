"""Settings: TOML, validated, with unknown keys refused."""
