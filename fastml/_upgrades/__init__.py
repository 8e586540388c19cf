"""The one place that knows what earlier releases stored."""
