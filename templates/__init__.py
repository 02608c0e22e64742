"""Jinja templates for submit files, DAGs and the report."""
