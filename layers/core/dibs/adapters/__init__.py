"""The outside world's protocols. Each adapter builds a payload and classifies refusals."""
