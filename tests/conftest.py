import os
import sys

from derive.core.host_state import RECURSION_LIMIT

# Many tests call the packages directly, not through the guarded API.
sys.setrecursionlimit(RECURSION_LIMIT)
# The command wraps its text to the terminal, whose width must not decide a test.
os.environ["COLUMNS"] = "100"
