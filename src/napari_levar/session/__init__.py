"""What has been run, tuned and decided. It opens no dock."""
