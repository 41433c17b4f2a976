"""Why a stated answer is wrong: the simplest slip that reproduces it to its last digit."""

from derive.working.causes.search import Cause, explain

__all__ = ["Cause", "explain"]
