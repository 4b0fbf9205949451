"""The equipment that a site already has: ONVIF cameras, their heads, and servers' certificates."""
