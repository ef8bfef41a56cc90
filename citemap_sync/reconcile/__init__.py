"""Comparing manifests with live connectors, and closing the gap."""
