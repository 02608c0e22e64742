"""Every option, declared once for the command line, the config file and the estimators. Imports stay light."""
