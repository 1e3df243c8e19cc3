"""Stages that manage git's hooks. What the pre-push hook runs is in check/prepush/."""
