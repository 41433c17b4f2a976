import sys

from derive.language.guard import RECURSION_LIMIT

# Many tests call the packages directly, not through the guarded API.
sys.setrecursionlimit(RECURSION_LIMIT)
