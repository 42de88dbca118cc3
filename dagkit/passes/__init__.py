"""Passes from IR to IR, which run before any DAG is built."""
