"""The personal pool's configuration, container definitions and site profiles."""
