"""Planning, approving and running. It reaches plugins only through the contract."""
