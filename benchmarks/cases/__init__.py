"""One benchmark a file, found by its name. A file defines:

NEEDS                                      the programs it runs, as `harness.programs` names them
async def measure(run: Run) -> list[Row]   the work, which raises `Failed` on a wrong answer
"""
