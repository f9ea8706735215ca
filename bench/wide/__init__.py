"""Every feature through every interface, small and ten times large."""
