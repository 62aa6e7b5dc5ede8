import sys

print("scoring orders with", sys.argv[1:])
