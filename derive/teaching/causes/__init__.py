"""Why a stated answer is wrong: the simplest slip that reproduces it to its last digit."""

from derive.teaching.causes.diagnosis import Cause, explain

__all__ = ["Cause", "explain"]
