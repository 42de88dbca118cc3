"""Drawings, widgets and plots. Nothing here is imported until something is shown."""
