"""The "Detect anomalies" dock."""
