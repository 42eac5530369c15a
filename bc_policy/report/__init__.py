"""What users read and look at: summaries, pages and plots."""
