"""What users read and look at: findings and plots."""
