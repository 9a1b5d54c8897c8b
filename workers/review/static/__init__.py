"""Findings by code: what a change certainly breaks, seen without running any of it."""
