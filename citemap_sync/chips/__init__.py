"""From a tool response to citation chips; expectations; suggestions."""
