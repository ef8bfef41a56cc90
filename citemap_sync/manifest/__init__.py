"""Manifests in and out."""
