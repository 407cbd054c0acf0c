"""WBIC's temperature, reached by new chains or from the draws at hand."""
