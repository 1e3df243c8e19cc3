"""Explains a test that failed on the emulator with no finding: what it launched, what wrote its
first wrong element, and any evidence of the cause.

No code of the user's runs twice. Instead:

1. native/hunt/ keeps a journal of the running test, with the memory that each launch used.
2. When the test fails, child/kernelwright_hunt/ finds the first wrong element. The engine then runs
   the launches again in a fork of the process, and follows the values that reach that element.
3. `model` reads what they recorded. `account` says what happened, and `hints` what may be why.
"""
