"""The metering gateway: agent programs reach their provider through it, with their run's token for a key."""
