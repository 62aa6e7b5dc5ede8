"""Help with writing a config: the list of plugins, the schema, and a first config."""
