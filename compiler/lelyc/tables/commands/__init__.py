"""`lely stevin`: tables on their own, with no lely.yml."""
