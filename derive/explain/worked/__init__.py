"""The steps of a worked solution.

The planner decides which quantities get a step, and writes each line as a template with a slot for every number.
Only when the whole plan is known are the digits of each quantity chosen, and the slots filled.
"""
