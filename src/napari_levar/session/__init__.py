"""The state of each image in the window, and the study. It opens no dock."""
