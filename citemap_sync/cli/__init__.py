"""Thin commands: parse, call, print, exit. Each imports its work late, to keep start-up short."""
