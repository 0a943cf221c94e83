"""The Detect anomalies dock."""
