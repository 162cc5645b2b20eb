"""The meter: features measured from packets, defined once for software and for hardware."""
