"""The lely compiler: reads a config, checks it offline and writes a plan."""
