"""A loopback stand-in for the API. It imports nothing of ours, so that it can catch our mistakes."""
