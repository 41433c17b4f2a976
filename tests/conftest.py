import sys

from derive.core.host_state import RECURSION_LIMIT

# Many tests call the packages directly, not through the guarded API.
sys.setrecursionlimit(RECURSION_LIMIT)
