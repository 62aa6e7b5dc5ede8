- id: lelyc-check
  name: lelyc check
  description: Check the lely config, its steps and its bundles, offline.
  entry: lelyc check
  language: python
  pass_filenames: false
  # A config can break because a file it names was deleted, which no file filter would see.
  always_run: true
