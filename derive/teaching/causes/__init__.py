"""Why a stated answer is wrong: the simplest slip that reproduces it to its last digit."""
