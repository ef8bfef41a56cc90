"""Roles, pointers, inheritance, the rules of the API and our lints."""
