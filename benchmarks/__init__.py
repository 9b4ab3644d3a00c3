"""Measures Dibs beside its peers. Figures are ratios from one run; see docs/performance.md."""
