"""The service: worker loop, journal, snapshot store and client adapters."""
