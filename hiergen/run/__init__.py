"""The coordinator, its journal, and the back ends that do its work."""
