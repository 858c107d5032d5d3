"""Compile, build and test a copy of the project before anything is written."""

from memshift.applying.verify.verdict import Verdict, verify_plan

__all__ = ["Verdict", "verify_plan"]
