"""The sites and pages that the benchmarks work on."""
